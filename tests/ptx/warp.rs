//! Shuffles, votes, matches, reductions, barriers and the special registers.

use crate::table::{Table, check};

const BLOCK: Table = Table { items: "", threads: 80 };

#[test]
fn shuffles() {
    check(
        r"
        shfl.sync.up.b32 r0|p0, lane, r(2), r(0), r(-1) => r0@1=1 p0@1=0 r0@2=0 p0@2=1
        shfl.sync.down.b32 r0|p0, lane, r(34), r(31), r(-1) => r0@29=31 p0@29=1 r0@30=30 p0@30=0
        shfl.sync.bfly.b32 r0, lane, r(5), r(31), r(-1) => r0@0=5 r0@31=26
        shfl.sync.idx.b32 r0, lane, r(39), r(31), r(-1) => r0=7
        mov.b32 r0, lane; shfl.sync.bfly.b32 r0, r0, r0, r(31), r(-1) => r0=0
        ",
    );
}

#[test]
fn shuffles_in_segments_of_eight() {
    check(
        r"
        shfl.sync.up.b32 r0|p0, lane, r(1), r(0x1800), r(-1) => r0@8=8 p0@8=0 r0@9=8
        shfl.sync.down.b32 r0, lane, r(1), r(0x181f), r(-1) => r0@6=7 r0@7=7 r0@8=9
        shfl.sync.idx.b32 r0, lane, r(10), r(0x181f), r(-1) => r0@0=2 r0@31=26
        // A butterfly can read an earlier segment, but not a later one.
        shfl.sync.bfly.b32 r0, lane, r(8), r(0x181f), r(-1) => r0@0=0 r0@9=1
        ",
    );
}

#[test]
fn votes() {
    check(
        r"
        setp.lt.u32 p0, lane, 4; vote.sync.ballot.b32 r0, !p0, r(-1) => r0=0xfffffff0
        setp.lt.u32 p0, lane, 4; vote.sync.all.pred p1, p0, r(-1); \
            vote.sync.any.pred p2, p0, r(-1); vote.sync.uni.pred p3, p0, r(-1) => p1=0 p2=1 p3=0
        vote.sync.uni.pred p0, p(0), r(-1) => p0=1
        setp.lt.u32 p0, lane, 4; selp.b32 r1, 0xf, ~0xf, p0; vote.sync.all.pred p1, p0, r1 \
            => p1@0=1 p1@4=0
        setp.lt.u32 p0, lane, 4; @!p0 bra SKIP; activemask.b32 r0; SKIP: => r0@0=0xf
        elect.sync r0|p0, r(-1) => r0=0 p0@0=1 p0@1=0
        ",
    );
}

#[test]
fn matches() {
    check(
        r"
        and.b32 r1, lane, 3; match.any.sync.b32 r0, r1, r(-1) => r0@0=0x11111111 r0@7=0x88888888
        shr.b32 r1, lane, 4; mov.b64 rd0, {7, r1}; match.any.sync.b64 r0, rd0, r(-1) => r0@0=0xffff
        match.all.sync.b32 r0|p0, r(5), r(-1); match.all.sync.b32 r1|p1, lane, r(-1) \
            => r0=-1 p0=1 r1=0 p1=0
        setp.lt.u32 p0, lane, 4; @p0 match.all.sync.b32 r0|p1, 1, 15 => r0@0=15 r0@4=0 p1@4=0
        ",
    );
}

#[test]
fn reductions() {
    check(
        r"
        redux.sync.add.u32 r0, lane, r(-1); redux.sync.or.b32 r1, lane, r(-1) => r0=496 r1=31
        sub.s32 r2, lane, 3; redux.sync.min.s32 r0, r2, r(-1); redux.sync.max.u32 r1, r2, r(-1) \
            => r0=-3 r1=-1
        setp.lt.u32 p0, lane, 3; selp.b32 r2, 7, ~7, p0; redux.sync.xor.b32 r0, lane, r2; \
            redux.sync.add.s32 r1, lane, r2 => r0@0=3 r1@2=3 r1@3=493
        // The members may be at different instructions.
        setp.lt.u32 p0, lane, 8; @p0 bra LOW; redux.sync.and.b32 r0, 6, -1; bra END; \
            LOW: redux.sync.and.b32 r0, 3, -1; END: => r0=2
        ",
    );
}

#[test]
fn barrier_reductions() {
    BLOCK.check(
        r"
        setp.lt.u32 p0, lane, 70; bar.red.popc.u32 r0, r(1), !p0 => r0=10
        setp.lt.u32 p0, lane, 70; bar.red.and.pred p1, 0, p0; bar.red.or.pred p2, 0, !p0 \
            => p1=0 p2=1
        ",
    );
}

#[test]
fn special_registers() {
    BLOCK.check(
        r"
        mov.u32 r0, %laneid; mov.u32 r1, %warpid; mov.u16 rs0, %ntid.x => r0@70=6 r1@70=2 rs0=80
        mov.u32 r0, %tid.y; mov.u32 r1, %nctaid.z; mov.u32 r2, WARP_SZ => r0=0 r1=1 r2=32
        mov.u32 r0, %lanemask_lt; mov.u32 r1, %lanemask_le; mov.u32 r2, %lanemask_eq \
            => r0@3=7 r1@31=-1 r2@35=8
        mov.u32 r0, %lanemask_ge; mov.u32 r1, %lanemask_gt => r0@3=-8 r1@3=-16 r1@31=0
        ",
    );
}
