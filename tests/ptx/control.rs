//! Branches, scopes and calls.

use crate::table::{Table, check};

const FUNCTIONS: Table = Table {
    items: "
    .func (.reg .u32 y) double(.reg .u32 x) { add.u32 y, x, x; }
    .func (.reg .u32 y) square(.reg .u32 x) { mul.lo.u32 y, x, x; }
    .global .u64 both[] = {double, square};
    .func (.reg .u32 y) twice(.reg .u32 x);
    .alias twice, double;

    .func (.reg .u32 sum) triangle(.reg .u32 n) {
        .local .u32 kept; .reg .pred done;
        mov.u32 sum, 0; setp.eq.u32 done, n, 0; @done ret;
        st.local.u32 [kept], n; sub.u32 n, n, 1;
        call (sum), triangle, (n);
        ld.local.u32 n, [kept]; add.u32 sum, sum, n;
    }

    .func (.param .s32 byte) pick(.param .align 4 .b8 bytes[12], .reg .u64 index) {
        .reg .u64 at; .reg .s32 value;
        mov.u64 at, bytes; add.u64 at, at, index;
        ld.local.s8 value, [at]; st.param.s32 [byte], value;
    }",
    threads: 32,
};

#[test]
fn branches() {
    check(
        r"
        AGAIN: add.u32 r0, r0, r(3); setp.lt.u32 p0, r0, lane; @p0 bra AGAIN => r0@0=3 r0@31=33
        T: .branchtargets A, B, C; rem.u32 r1, lane, 3; brx.idx r1, T; A: add.u32 r0, r0, 1; \
            B: add.u32 r0, r0, 2; C: => r0@0=3 r0@1=2 r0@2=0
        T: .branchtargets A; setp.eq.u32 p0, lane, 0; @p0 brx.idx lane, T; mov.u32 r0, 1; A: \
            => r0@0=0 r0@1=1
        T: .branchtargets A; brx.idx r(1), T; A: => stops: beyond its targets
        ",
    );
}

#[test]
fn endings() {
    check(
        r"
        mov.u32 r0, 1; setp.eq.u32 p0, lane, 1; @p0 exit => r0@0=1 r0@1=0
        setp.eq.u32 p0, lane, 32; @p0 trap; mov.u32 r0, 1 => r0=1
        setp.eq.u32 p0, lane, 31; @p0 trap => stops: executed `trap`
        ",
    );
}

#[test]
fn inner_names_hide_outer_ones() {
    check(
        r"
        mov.u32 r0, 1; mov.u32 r2, 1; { .reg .u32 r<2>; mov.u32 r0, 2; mov.u32 r2, 2; } => r0=1 r2=2
        { bra L; mov.u32 r0, 1; L: } add.u32 r0, r0, 2; L: => r0=2
        ",
    );
}

#[test]
fn constant_expressions() {
    check(
        r"
        mov.s32 r0, 1 + 2 * 3 << 1 | 1; mov.s32 r1, 010 + 0b11 + 0x10 => r0=15 r1=27
        mov.s64 rd0, -8 >> 1; mov.s64 rd1, (.u64)-8 >> 60; mov.s32 r0, -7 / 2 => rd0=-4 rd1=15 r0=-3
        mov.s32 r0, -1 < 0 ? 5 : 6; mov.s32 r1, -1 < 0U; mov.f32 f0, 1.0 / 4.0 => r0=5 r1=0 f0=0.25
        ",
    );
}

#[test]
fn calls() {
    FUNCTIONS.check(
        r"
        call (r0), double, (r(21)); call (r1), twice, (lane) => r0=42 r1@4=8
        setp.eq.u32 p0, lane, 3; @p0 call (r0), square, (lane) => r0@3=9 r0@4=0
        call (r0), triangle, (lane) => r0@0=0 r0@4=10 r0@31=496
        and.b32 r1, lane, 1; mov.u64 rd0, both; mad.wide.u32 rd0, r1, 8, rd0; \
            ld.global.u64 rd0, [rd0]; P: .callprototype (.reg .u32 _) _ (.reg .u32 _); \
            call (r0), rd0, (lane), P => r0@4=8 r0@5=25
        mov.u64 rd0, square; T: .calltargets double, square; call (r0), rd0, (r(5)), T => r0=25
        .param .align 4 .b8 a[12]; .param .s32 b; st.param.v2.b8 [a+8], {rs(1), rs(-2)}; \
            call (b), pick, (a, rd(9)); ld.param.s32 r0, [b] => r0=-2
        ",
    );
}
