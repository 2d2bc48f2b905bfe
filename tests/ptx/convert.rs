//! `cvt`.

use crate::table::check;

#[test]
fn between_integers() {
    check(
        r"
        cvt.u64.s32 rd0, r(-1); cvt.s64.u32 rd1, r(-1) => rd0=-1 rd1=0xffffffff
        cvt.s32.s8 r0, rs(0x180); cvt.u16.u64 rs0, rd(0x12345) => r0=-128 rs0=0x2345
        // A wider register is filled according to the destination's type.
        cvt.s8.u32 r0, r(0x180); cvt.u8.s32 r1, r(-1) => r0=-128 r1=255
        cvt.sat.u8.s32 r0, r(-1); cvt.sat.s8.s32 r1, r(-200) => r0=0 r1=-128
        cvt.sat.s32.u32 r0, r(-1); cvt.sat.u64.s16 rd0, rs(-1) => r0=0x7fffffff rd0=0
        cvt.pack.sat.s16.s32 r0, r(40000), r(-40000) => r0=0x7fff8000
        cvt.pack.sat.u8.s32.b32 r0, r(300), r(-1), r(0x1234abcd) => r0=0xabcdff00
        ",
    );
}

#[test]
fn floats_to_integers() {
    check(
        r"
        cvt.rni.s32.f32 r0, f(2.5); cvt.rni.s32.f32 r1, f(3.5) => r0=2 r1=4
        cvt.rzi.s32.f64 r0, fd(-2.5); cvt.rmi.s32.f64 r1, fd(-2.5); cvt.rpi.s32.f64 r2, fd(2.1) \
            => r0=-2 r1=-3 r2=3
        cvt.rzi.s32.f32 r0, f(3e9); cvt.rzi.u32.f32 r1, f(3e9); cvt.rzi.u32.f32 r2, f(-1) \
            => r0=0x7fffffff r1=3000000000 r2=0
        cvt.rzi.s8.f32 rs0, f(-inf); cvt.rzi.u64.f64 rd0, fd(1e30) => rs0=-128 rd0=-1
        cvt.rpi.s32.f32 r0, f(0x1); cvt.rpi.ftz.s32.f32 r1, f(0x1) => r0=1 r1=0
        cvt.rzi.s32.f32 r0, f(nan); cvt.rzi.s32.f64 r1, fd(nan) => r0=0 r1=0x80000000
        cvt.rzi.u64.f32 rd0, f(nan) => rd0=0x8000000000000000
        ",
    );
}

#[test]
fn integers_to_floats() {
    check(
        r"
        cvt.rn.f32.s32 f0, r(16777219); cvt.rz.f32.s32 f1, r(16777219) => f0=16777220 f1=16777218
        cvt.rm.f32.s32 f0, r(-16777217); cvt.rp.f32.s32 f1, r(-16777217) \
            => f0=-16777218 f1=-16777216
        cvt.rn.f32.u64 f0, rd(-1); cvt.rz.f64.u64 fd0, rd(-1) \
            => f0=0x5f800000 fd0=0x43efffffffffffff
        // Going through f64 would round twice.
        cvt.rn.f32.u64 f0, rd(0x8000008000000001) => f0=0x5f000001
        cvt.rn.f32.s8 f0, rs(0xff); cvt.rn.sat.f32.s32 f1, r(5) => f0=-1 f1=1
        ",
    );
}

#[test]
fn between_floats() {
    check(
        r"
        cvt.rn.f32.f64 f0, fd(0.1); cvt.rz.f32.f64 f1, fd(0.1) => f0=0x3dcccccd f1=0x3dcccccc
        cvt.rm.f32.f64 f0, fd(1e300); cvt.rp.f32.f64 f1, fd(1e-300) => f0=0x7f7fffff f1=0x1
        cvt.rn.ftz.f32.f64 f0, fd(-1e-40); cvt.ftz.f64.f32 fd0, f(0x1) => f0=-0 fd0=0
        cvt.f64.f32 fd0, f(0x1) => fd0=0x36a0000000000000
        cvt.rni.f32.f32 f0, f(-0.5); cvt.rmi.f64.f64 fd0, fd(-0.5) => f0=-0 fd0=-1
        cvt.sat.f32.f32 f0, f(nan); cvt.sat.f64.f64 fd0, fd(7) => f0=0 fd0=1
        ",
    );
}
