//! Comparison and selection.

use crate::table::check;

#[test]
fn integers_compare_by_their_type() {
    check(
        r"
        setp.lt.s16 p0, rs(-1), rs(0); setp.lt.u16 p1, rs(-1), rs(0) => p0=1 p1=0
        setp.hi.u64 p0, rd(-1), rd(1); setp.ls.u32 p1, r(1), r(1) => p0=1 p1=1
        setp.eq.b64 p0, rd(0x100000000), rd(0); setp.ge.s64 p1, rd(-1), rd(0) => p0=0 p1=0
        ",
    );
}

#[test]
fn floats_may_be_unordered() {
    check(
        r"
        setp.ne.f32 p0, f(nan), f(1); setp.neu.f32 p1, f(nan), f(1) => p0=0 p1=1
        setp.ge.f64 p0, fd(1), fd(nan); setp.geu.f64 p1, fd(1), fd(nan) => p0=0 p1=1
        setp.ltu.f32 p0, f(2), f(1); setp.leu.f32 p1, f(1), f(1) => p0=0 p1=1
        setp.num.f32 p0, f(inf), f(1); setp.nan.f32 p1, f(inf), f(nan) => p0=1 p1=1
        setp.eq.f32 p0, f(-0), f(0) => p0=1
        setp.gt.f32 p0, f(0x1), f(0); setp.gt.ftz.f32 p1, f(0x1), f(0) => p0=1 p1=0
        ",
    );
}

#[test]
fn results_combine_with_a_predicate() {
    check(
        r"
        setp.lt.s32 p0|p1, r(1), r(2) => p0=1 p1=0
        setp.lt.and.s32 p0|p1, r(2), r(1), p(0); setp.lt.or.s32 p2|p3, r(2), r(1), p(0) \
            => p0=0 p1=0 p2=0 p3=1
        mov.pred p0, p(0); setp.lt.xor.s32 p0|p1, r(2), r(1), !p0 => p0=1 p1=0
        mov.pred p0, p(1); @p0 setp.lt.s32 p0|p1, r(2), r(1) => p0=0 p1=1
        set.lt.u32.f64 r0, fd(1), fd(2); set.lt.f32.s32 f0, r(1), r(2) => r0=-1 f0=1
        set.eq.and.s32.b16 r0, rs(1), rs(1), p(0) => r0=0
        ",
    );
}

#[test]
fn selection() {
    check(
        r"
        selp.b64 rd0, rd(1), rd(2), p(0); selp.f32 f0, f(0x7f800001), f(0), p(1) \
            => rd0=2 f0=0x7f800001
        slct.b16.s32 rs0, rs(1), rs(2), r(0); slct.b16.s32 rs1, rs(1), rs(2), r(-1) => rs0=1 rs1=2
        slct.b32.f32 r0, r(1), r(2), f(-0); slct.b32.f32 r1, r(1), r(2), f(nan) => r0=1 r1=2
        slct.b32.f32 r0, 1, 2, f(0x80000001); slct.ftz.b32.f32 r1, 1, 2, f(0x80000001) => r0=2 r1=1
        ",
    );
}

#[test]
fn categories() {
    check(
        r"
        testp.finite.f32 p0, f(inf); testp.infinite.f64 p1, fd(-inf) => p0=0 p1=1
        testp.number.f32 p0, f(inf); testp.notanumber.f64 p1, fd(nan) => p0=1 p1=1
        testp.normal.f32 p0, f(0); testp.normal.f32 p1, f(0x7fffff) => p0=1 p1=0
        testp.subnormal.f64 p0, fd(0x1); testp.subnormal.f64 p1, fd(-0) => p0=1 p1=0
        ",
    );
}
