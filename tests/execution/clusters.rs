//! Clusters: their registers, their barrier, and each other's shared memory.

use warpstep_engine::{FaultKind, Launch, Options, StopKind};

use crate::{Kernel, threads};

const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Three clusters of four blocks of 64 threads. `%r6` is the thread's word of `tile`, `%r7` the same
/// in the next block of the cluster, and `%r5` that block's `bar`. Only thread 0 has `%p0`.
fn ring(body: &str) -> Kernel {
    let body = format!(
        "mov.u32 %r4, %cluster_ctarank; add.u32 %r4, %r4, 1; and.b32 %r4, %r4, 3;
        mov.u32 %r6, tile; mad.lo.u32 %r6, %t, 4, %r6; mapa.shared::cluster.u32 %r7, %r6, %r4;
        mapa.shared::cluster.u32 %r5, bar, %r4; setp.eq.u32 %p0, %t, 0; {body}"
    );
    let items = ".shared .align 128 .u32 tile[128]; .shared .align 8 .b64 bar;
        .global .align 16 .u32 source[4] = {7, 8, 9, 10};";
    Kernel { items, cluster: Some(4), ..Kernel::hopper(body).shape(12, 64) }
}

/// The same thread, so many blocks further around the cluster.
fn along(thread: u32, blocks: u32) -> u32 {
    thread / 256 * 256 + (thread + 64 * blocks) % 256
}

#[track_caller]
fn on_any_schedule(kernel: Kernel, wanted: impl Fn(u32) -> u32) {
    kernel.run().expect_words(768, &wanted);
    for options in
        [threads(2), Options { seed: 1, ..threads(1) }, Options { seed: 2, ..threads(2) }]
    {
        kernel.run_with(&options).expect_words(768, &wanted);
    }
}

#[test]
fn registers_and_addresses_place_a_block_in_its_cluster() {
    let generic = "cvta.shared.u64 %d0, tile; mapa.u64 %d0, %d0, 2;";
    type ByBlock = fn(u32) -> u32;
    let cases: [(&str, ByBlock); _] = [
        ("mov.u32 %r0, %clusterid.x;", |block| block / 4),
        ("mov.u32 %r0, %nclusterid.x;", |_| 3),
        ("mov.u32 %r0, %cluster_ctaid.x;", |block| block % 4),
        ("mov.u32 %r0, %cluster_nctaid.y;", |_| 1),
        ("mov.u32 %r0, %cluster_nctarank;", |_| 4),
        ("mov.pred %p1, %is_explicit_cluster; selp.u32 %r0, 1, 0, %p1;", |_| 1),
        ("getctarank.shared::cluster.u32 %r0, %r6;", |block| block % 4),
        ("getctarank.shared::cluster.u32 %r0, %r7;", |block| (block + 1) % 4),
        ("getctarank.u64 %r0, %d0;", |_| 2),
        ("isspacep.shared %p1, %d0; selp.u32 %r0, 1, 0, %p1;", |block| (block % 4 == 2).into()),
        ("isspacep.shared::cluster %p1, %d0; selp.u32 %r0, 1, 0, %p1;", |_| 1),
    ];
    for (body, wanted) in cases {
        let kernel = ring(&format!("{generic}{body} st.u32 [%mine], %r0;"));
        kernel.run().expect_words(768, |thread| wanted(thread / 64));
    }
}

#[test]
fn a_cluster_can_have_three_dimensions() {
    let kernel = Kernel::hopper(format!(
        "mov.u32 %r0, %ctaid.z; mov.u32 %r1, %ctaid.y; mad.lo.u32 %r0, %r0, 2, %r1;
        mad.lo.u32 %r0, %r0, 4, %g; mad.wide.u32 %mine, %r0, 4, %out;
        .shared .u32 word; st.shared.u32 [word], %r0; {SYNC}
        mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 6; mapa.shared::cluster.u32 %r1, word, %r1;
        ld.shared::cluster.u32 %r0, [%r1]; st.u32 [%mine], %r0; {SYNC}"
    ));
    let run = kernel.shape(4, 1).launch(|module, launch, memory| {
        let launch = Launch { grid: [4, 2, 4], cluster: Some([2, 2, 2]), ..launch.clone() };
        warpstep_engine::run(module, &launch, memory, &threads(2)).unwrap()
    });
    // The other row and the other layer of the cluster.
    run.expect_words(32, |block| block ^ 4 ^ 8);
}

#[test]
fn a_map_that_a_warp_has_published_multicasts_a_tile() {
    let fields = [
        "elemtype.b32 [tile], 2",
        "global_dim.b32 [tile], 0, 3",
        "box_dim.b32 [tile], 0, 4",
        "element_stride.b32 [tile], 0, 1",
        "global_address.b64 [tile], %d0",
    ];
    let fields = fields.map(|it| format!("@%p0 tensormap.replace.tile.shared::cta.b1024.{it};"));
    let kernel = ring(&format!(
        "@%p0 mbarrier.init.shared.b64 [bar], 1; mov.u64 %d0, source; {} bar.sync 0;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
            [%out+4096], [tile], 128;
        add.u64 %d1, %out, 4096; fence.proxy.tensormap::generic.acquire.gpu [%d1], 128; {SYNC}
        setp.eq.and.u32 %p1, %r4, 2, %p0;
        @%p1 cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [tile+256], [%d1, {{0}}], [bar], 15;
        @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16;
        W: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra W;
        ld.shared.u32 %r0, [%r6+256]; st.u32 [%mine], %r0; {SYNC}",
        fields.concat()
    ));
    on_any_schedule(kernel, |thread| if thread % 64 < 3 { thread % 64 + 7 } else { 0 });
}

#[test]
fn blocks_load_store_and_update_each_others_memory() {
    let (own, keep) = ("ld.shared.u32 %r0, [%r6];", "st.u32 [%mine], %r0;");
    let load = format!("st.shared.u32 [%r6], %g; {SYNC} ld.shared::cluster.u32 %r0, [%r7]; {SYNC}");
    on_any_schedule(ring(&(load + keep)), |thread| along(thread, 1));
    for write in [
        "st.shared::cluster.u32 [%r7], %g;",
        "red.shared::cluster.add.u32 [%r7], %g;",
        "cvt.u64.u32 %d0, %r7; cvta.shared::cluster.u64 %d0, %d0; atom.exch.b32 %r0, [%d0], %g;",
    ] {
        on_any_schedule(ring(&[SYNC, write, SYNC, own, keep].concat()), |thread| along(thread, 3));
    }
}

#[test]
fn asynchronous_writes_to_another_block_land_at_its_wait() {
    let counted = "mbarrier::complete_tx::bytes";
    let staged = "st.shared.u32 [%r6+256], %g; bar.sync 0;";
    let bulk = format!("async.bulk.shared::cluster.shared::cta.{counted}");
    let wait = "W: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p1, [bar], 0; @!%p1 bra W;";
    for send in [
        format!("st.async.shared::cluster.{counted}.u32 [%r7], %g, [%r5];"),
        format!("red.async.relaxed.cluster.shared::cluster.{counted}.max.u32 [%r7], %g, [%r5];"),
        format!("{staged} @%p0 cp.{bulk} [%r7], [tile+256], 256, [%r5];"),
        format!("{staged} @%p0 cp.reduce.{bulk}.add.u32 [%r7], [tile+256], 256, [%r5];"),
        format!(
            "and.b32 %r0, %t, 1; setp.eq.u32 %p2, %r0, 0; add.u32 %r1, %g, 1;
            @%p2 st.async.shared::cluster.{counted}.v2.u32 [%r7], {{%g, %r1}}, [%r5];"
        ),
        format!(
            ".reg .b128 %q; and.b32 %r0, %t, 3; setp.eq.u32 %p2, %r0, 0;
            add.u32 %r1, %g, 1; mov.b64 %d0, {{%g, %r1}}; add.u64 %d1, %d0, 0x200000002;
            mov.b128 %q, {{%d0, %d1}}; @%p2 st.async.shared::cluster.{counted}.b128 [%r7], %q, [%r5];"
        ),
    ] {
        let kernel = |wait| {
            ring(&format!(
                "@%p0 mbarrier.init.shared.b64 [bar], 1;
                @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256; {SYNC} {send} {wait}
                ld.shared.u32 %r0, [%r6]; st.u32 [%mine], %r0; {SYNC}"
            ))
        };
        on_any_schedule(kernel(wait), |thread| along(thread, 3));
        kernel(SYNC).run().expect_words(768, |_| 0);
    }
}

#[test]
fn a_multicast_reaches_the_blocks_of_its_mask() {
    let kernel = ring(&format!(
        "@%p0 mbarrier.init.shared.b64 [bar], 1; {SYNC}
        setp.eq.and.u32 %p1, %r4, 1, %p0; and.b32 %r0, %r4, 1; setp.eq.u32 %p2, %r0, 0;
        @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [tile], [source], 16, [bar], 0b1010;
        selp.u32 %r0, 16, 0, %p2; @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bar], %r0;
        W: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra W;
        ld.shared.u32 %r0, [%r6]; st.u32 [%mine], %r0; {SYNC}"
    ));
    on_any_schedule(kernel, |thread| if let 64..68 = thread % 128 { thread % 4 + 7 } else { 0 });
}

#[test]
fn a_block_arrives_at_the_barrier_of_another() {
    let kernel = ring(&format!(
        "@%p0 mbarrier.init.shared.b64 [bar], 64; {SYNC} st.shared::cluster.u32 [%r7], %g;
        mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r5];
        W: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra W;
        ld.shared.u32 %r0, [%r6]; st.u32 [%mine], %r0;"
    ));
    on_any_schedule(kernel, |thread| along(thread, 3));
}

#[test]
fn the_barrier_waits_for_divergent_threads_but_not_for_exited_ones() {
    let kernel = ring(&format!(
        "setp.ge.u32 %p1, %t, 40; @%p1 exit; and.b32 %r0, %t, 1; setp.eq.u32 %p1, %r0, 0;
        {SYNC} @%p1 bra EVEN; red.shared::cluster.add.u32 [%r5], 1; {SYNC} bra JOIN;
        EVEN: red.shared::cluster.add.u32 [%r5], 2; {SYNC}
        JOIN: ld.shared.u32 %r0, [bar]; st.u32 [%mine], %r0;"
    ));
    on_any_schedule(kernel, |thread| if thread % 64 < 40 { 60 } else { 0 });
}

#[test]
fn misuses_are_faults() {
    use FaultKind::*;
    for (body, kind, words) in [
        (
            "ld.shared::cluster.u32 %r0, [%r7]; st.u32 [%mine], %r0;",
            OutOfBounds,
            "which has finished",
        ),
        (
            "mapa.shared::cluster.u32 %r7, %r6, 4; st.shared::cluster.u32 [%r7], 1;",
            OutOfBounds,
            "does not have",
        ),
        ("st.shared::cluster.u32 [%r7+512], 1;", OutOfBounds, "past the end"),
        (
            "setp.eq.u32 %p1, %r4, 0; @%p1 bra L; barrier.cluster.arrive; barrier.cluster.wait; exit; L: bra L;",
            Deadlock,
            "",
        ),
    ] {
        let run = ring(body).run();
        assert_eq!(run.stop().kind, StopKind::Fault(kind), "{body}");
        assert!(run.stop().message.contains(words), "{}", run.stop().message);
    }
}
