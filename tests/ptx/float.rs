//! Arithmetic on f32 and f64.

use crate::table::check;

#[test]
fn each_rounding() {
    check(
        r"
        add.f32 f0, f(16777216), f(1); add.rp.f32 f1, f(16777216), f(1) => f0=16777216 f1=16777218
        sub.rz.f32 f0, f(1), f(1e-30); sub.rm.f64 fd0, fd(-1), fd(1e-300) \
            => f0=0x3f7fffff fd0=0xbff0000000000001
        mul.rz.f32 f0, f(3e38), f(2); mul.rn.f32 f1, f(3e38), f(2) => f0=0x7f7fffff f1=inf
        mul.rp.f64 fd0, fd(1e-300), fd(1e-300) => fd0=0x1
        div.rn.f32 f0, f(1), f(3); div.rz.f32 f1, f(1), f(3) => f0=0x3eaaaaab f1=0x3eaaaaaa
        rcp.rp.f64 fd0, fd(3); rcp.rn.f64 fd1, fd(3) \
            => fd0=0x3fd5555555555556 fd1=0x3fd5555555555555
        sqrt.rn.f32 f0, f(2); sqrt.rp.f32 f1, f(2) => f0=0x3fb504f3 f1=0x3fb504f4
        sqrt.rz.f64 fd0, fd(2) => fd0=0x3ff6a09e667f3bcc
        fma.rm.f32 f0, f(1e-30), f(-1e-30), f(1) => f0=0x3f7fffff
        ",
    );
}

#[test]
fn only_fma_and_mad_are_fused() {
    check(
        r"
        fma.rn.f32 f0, f(4097), f(4097), f(-16785408) => f0=1
        mad.rn.f32 f0, f(4097), f(4097), f(-16785408) => f0=1
        mul.f32 f0, f(4097), f(4097); add.f32 f0, f0, f(-16785408) => f0=0
        fma.rn.f64 fd0, fd(134217729), fd(134217729), fd(-18014398777917440) => fd0=1
        ",
    );
}

#[test]
fn flushing_and_saturation() {
    check(
        r"
        add.f32 f0, f(0x1), f(0x1); add.ftz.f32 f1, f(0x1), f(0x1) => f0=0x2 f1=0
        mul.ftz.f32 f0, f(0x80800000), f(0.5) => f0=-0
        neg.ftz.f32 f0, f(0x1); abs.ftz.f32 f1, f(0x80000001) => f0=-0 f1=0
        add.sat.f32 f0, f(1), f(1); mul.sat.f32 f1, f(-1), f(1) => f0=1 f1=0
        fma.rn.sat.f32 f0, f(inf), f(0), f(1) => f0=0
        ",
    );
}

#[test]
fn zeros_and_nans() {
    check(
        r"
        sub.f32 f0, f(1), f(1); sub.rm.f32 f1, f(1), f(1); add.f64 fd0, fd(-0), fd(-0) \
            => f0=0 f1=-0 fd0=-0
        sub.f32 f0, f(inf), f(inf); add.f32 f1, f(0xffc00001), f(1) => f0=0x7fffffff f1=0x7fffffff
        add.f64 fd0, fd(0x7ff0000000000001), fd(1) => fd0=0x7ff8000000000001
        div.rn.f32 f0, f(-1), f(0); sqrt.rn.f32 f1, f(-0); sqrt.rn.f32 f2, f(-1) \
            => f0=-inf f1=-0 f2=0x7fffffff
        copysign.f32 f0, f(-0), f(2); copysign.f64 fd0, fd(1), fd(-2) => f0=-2 fd0=2
        ",
    );
}

#[test]
fn extremes() {
    check(
        r"
        min.f32 f0, f(0), f(-0); max.f64 fd0, fd(-0), fd(0) => f0=-0 fd0=0
        min.f32 f0, f(nan), f(1); max.f64 fd0, fd(1), fd(nan) => f0=1 fd0=1
        min.NaN.f32 f0, f(nan), f(1); max.f32 f1, f(nan), f(nan) => f0=0x7fffffff f1=0x7fffffff
        max.xorsign.abs.f32 f0, f(2), f(-1); min.abs.f32 f1, f(-3), f(2), f(-1) => f0=-2 f1=1
        ",
    );
}

#[test]
fn approximations_at_their_exact_points() {
    check(
        r"
        ex2.approx.f32 f0, f(10); ex2.approx.f32 f1, f(-inf) => f0=1024 f1=0
        ex2.approx.f32 f0, f(-149); ex2.approx.ftz.f32 f1, f(-127) => f0=0x1 f1=0
        lg2.approx.f32 f0, f(0x1); lg2.approx.ftz.f32 f1, f(0x1); lg2.approx.f32 f2, f(-1) \
            => f0=-149 f1=-inf f2=0x7fffffff
        sin.approx.f32 f0, f(-0); cos.approx.f32 f1, f(0); sin.approx.f32 f2, f(inf) \
            => f0=-0 f1=1 f2=0x7fffffff
        tanh.approx.f32 f0, f(-inf); tanh.approx.f32 f1, f(0x1) => f0=-1 f1=0x1
        rsqrt.approx.f32 f0, f(-0); rsqrt.approx.f64 fd0, fd(4) => f0=-inf fd0=0.5
        rcp.approx.ftz.f64 fd0, fd(3); rcp.approx.ftz.f64 fd1, fd(0x1) \
            => fd0=0x3fd5555500000000 fd1=inf
        div.approx.f32 f0, f(2e38), f(2e38); div.full.f32 f1, f(2e38), f(2e38) => f0=0 f1=1
        ",
    );
}
