//! The video instructions.

use crate::table::check;

#[test]
fn scalar_arithmetic() {
    check(
        r"
        vadd.u32.u32.u32 r0, r(-1), r(2); vadd.u32.u32.u32.sat r1, r(-1), r(2) => r0=1 r1=-1
        vadd.s32.u32.s32.sat r0, r(-1), r(-1); vsub.u32.u32.u32.sat r1, r(1), r(2) \
            => r0=0x7fffffff r1=0
        mov.b32 r1, r(0x80ff0102); vadd.s32.s32.u32 r0, r1.b3, r1.h1 => r0=0x807f
        vabsdiff.u32.s32.u32.add r0, r(-3), r(4), r(10) => r0=17
        vmin.s32.u32.s32 r0, r(-1), r(-2); vmax.s32.s32.s32.min r1, r(5), r(7), r(-1) => r0=-2 r1=-1
        vmax.u32.s32.s32.min r0, r(5), r(7), r(-1) => r0=7
        vsub.s32.s32.s32.sat r0.b1, r(-100), r(100), r(0x11223344) => r0=0x11228044
        vadd.u32.u32.u32 r0.h1, r(0xffff), r(2), r(0x11223344) => r0=0x00013344
        vset.s32.u32.lt r0, r(-1), r(-1); vset.u32.u32.ne.add r1, r(1), r(2), r(5) => r0=1 r1=6
        ",
    );
}

#[test]
fn shifts() {
    check(
        r"
        vshl.u32.u32.u32.clamp r0, r(1), r(33); vshl.u32.u32.u32.wrap r1, r(1), r(33) => r0=0 r1=2
        vshr.s32.s32.u32.clamp r0, r(-8), r(-1); vshr.u32.u32.u32.clamp r1, r(-8), r(1) \
            => r0=-1 r1=0x7ffffffc
        vshl.u32.u32.u32.sat.clamp r0, r(3), r(31) => r0=-1
        ",
    );
}

#[test]
fn multiply_add() {
    check(
        r"
        vmad.u32.u32.u32.po.shr7 r0, r(16), r(15), r(15) => r0=2
        vmad.u32.u32.u32.sat r0, r(-1), r(-1), r(-1); vmad.u32.u32.u32.shr15 r1, r(-1), r(-1), r(0) \
            => r0=-1 r1=0xfffc0000
        mov.b32 r1, r(-1); vmad.s32.u32.u32.sat r0, -r1, r1, r(0) => r0=0x80000000
        mov.b32 r1, r(0x00030005); vmad.s32.s32.s32 r0, -r1.h0, -r1.h1, -r1 => r0=-196598
        vmad.s32.s32.s32.sat.shr15 r0, r(-100000), r(100000), r(7) => r0=-305176
        ",
    );
}

#[test]
fn halves_and_bytes() {
    check(
        r"
        vadd2.u32.u32.u32.sat r0, r(0xffff0001), r(0x00010002), r(0) => r0=0xffff0003
        vsub2.s32.s32.s32 r0.h0, r(1), r(2), r(0x12345678) => r0=0x1234ffff
        mov.b32 r1, r(0x00020001); mov.b32 r2, r(0x00400030); \
            vadd2.u32.u32.u32 r0, r1.h03, r2.h11, r(0) => r0=0x00030042
        vavrg4.s32.s32.s32 r0, r(0x01ff7f80), r(0x02fe7f80), r(0) => r0=0x02fe7f80
        vabsdiff4.u32.u32.u32.add r0, r(0x0a00ff01), r(0x000a0003), r(1000) => r0=1277
        vmin4.s32.s32.s32.add r0.b31, r(0xff01fe01), r(0), r(0) => r0=-3
        vmax4.u32.u32.u32 r0.b20, r(0x01020304), r(0x04030201), r(-1) => r0=0xff03ff04
        vset4.s32.u32.lt r0, r(0x80017f00), r(0x00018001), r(0) => r0=0x01000101
        vset2.u32.u32.eq.add r0, r(0x00010002), r(0x00010002), r(5) => r0=7
        ",
    );
}
