//! Every slot starts with the words 100, 101 and so on. An image is 4 × 3 texels of two words.

use crate::machine::Machine;
use crate::table::{ONE_THREAD, Table, check};

const DECLARED: Table = Table {
    items: "dcl_raw_uav_id(0) | dcl_struct_uav_id(1) 12 | dcl_arena_uav_id(2)
        dcl_uav_id(3)_type(2d)_fmtx(uint) | dcl_indexed_temp_array x1[4]
        dcl_lds_id(0) 512 | dcl_struct_lds_id(1) 12, 4
        dcl_resource_id(0)_type(2d,unnorm)_fmtx(float) | dcl_resource_id(1)_type(2d)_fmtx(float)",
    ..ONE_THREAD
};

#[test]
fn indices_count_elements() {
    DECLARED.check(
        "mov r0, cb0[2].wzyx                                     => 111 110 109 108
        mov r1, {0 2} | mov r0, cb0[r1.y+1]                      => 112
        mov r1, {2} | mov r0, g[r1.x - 1]                        => 104
        mov g[1]._y_0, {7} | mov r0, g[1]                        => 104 7 106 0
        mov g[0], g[0].yxwz | mov r0, g[0]                       => 101 100 103 102
        mov r1, {1} | mov x1[r1.x+2], {1 2 3 4} | mov r0, x1[3]  => 1 2 3 4
        mov r0, x1[4]                                            => stops: Fault(OutOfBounds)
        mov r0, g[16]                                            => stops: Fault(OutOfBounds)",
    );
}

#[test]
fn uavs() {
    DECLARED.check(
        "uav_raw_load_id(0)_cached r0.xy, {252}                  => stops: Fault(OutOfBounds)
        uav_raw_load_id(0)_cached r0.x, {252}                    => 163 0
        uav_raw_load_id(0) r0.x, {2}                             => stops: Fault(Misaligned)
        uav_raw_store_id(0) mem0.xy__, {8}, {1 2} | uav_raw_load_id(0) r0, {4}  => 101 1 2 104
        uav_struct_load_id(1) r0.xy, {2 4}                       => 107 108
        uav_struct_store_id(1) mem0.x, {1 4}, {7} | uav_struct_load_id(1) r0, {1 0}  => 103 7 105
        uav_arena_store_id(2)_size(byte) {1}, {0x1ff} | uav_arena_store_id(2)_size(short) {2}, {-2} \\
            | uav_arena_load_id(2)_size(dword) r0.x, {0} | uav_arena_load_id(2)_size(byte) r0.y, {1} \\
            | uav_arena_load_id(2)_size(short) r0.z, {2}         => 0xfffeff64 0xff 0xfffe
        uav_byte_store_id(0) {1}, {-1} | uav_byte_load_id(0) r0.x, {1} \\
            | uav_ushort_load_id(0) r0.y, {0}                    => -1 0xff64
        dcl_struct_srv_id(0) 8 | srv_struct_load_id(0) r0.xy, {2 4}  => 105 106
        dcl_raw_srv_id(0) | srv_raw_load_id(0) r0.x, {8}         => 102
        uav_load_id(3) r0, {1 2}                                 => 118 119 0 0
        uav_store_id(3) {1 0}, {7} | uav_load_id(3) r1, {2 0} | uav_load_id(3) r0, {1 0} \\
            | mov r0.z, r1.x                                     => 7 7 104
        uav_read_add_id(3) r0.x, {1 2}, {1}                      => 118
        uav_load_id(3) r0, {4 0}                                 => stops: Fault(OutOfBounds)",
    );
}

#[test]
fn lds() {
    DECLARED.check(
        "lds_store_id(0) {4}, {7} | lds_store_id(1) {0 4}, {8} | lds_load_id(0) r0.x, {4} \\
            | lds_load_id(1) r0.y, {0 4}                         => 7 8
        lds_store_vec_id(0) mem0.xy__, {8}, {99}, {1 2} | lds_load_vec_id(0) r0.xy, {8}  => 1 2
        lds_store_vec_id(1) mem0.xy__, {1}, {8}, {1 2} | lds_load_vec_id(1) r0.x, {2}, {0}  => 2
        lds_store_short_id(0) {2}, {0x8081} | lds_load_byte_id(0) r0.x, {2} \\
            | lds_load_ubyte_id(0) r0.y, {3} | lds_load_short_id(0) r0.z, {2}  => -127 0x80 0xffff8081
        lds_load_id(0) r0.x, {512}                               => stops: Fault(OutOfBounds)",
    );
}

#[test]
fn atomics_give_the_old_value() {
    let operations = [
        ("add", 5, 105),
        ("sub", 5, 95),
        ("rsub", 5, -95),
        ("min", -1, -1),
        ("max", -1, 100),
        ("umin", -1, 100),
        ("umax", -1, -1),
        ("uinc", 100, 0),
        ("udec", 200, 99),
        ("and", 6, 4),
        ("or", 6, 102),
        ("xor", 6, 98),
        ("xchg", 6, 6),
    ];
    for (op, value, new) in operations {
        DECLARED.check(&format!(
            "uav_read_{op}_id(0) r0.y, {{0}}, {{{value}}} | uav_raw_load_id(0) r0.x, {{0}} => {new} 100
            uav_{op}_id(0) {{0}}, {{{value}}} | uav_raw_load_id(0) r0.x, {{0}}            => {new} 0
            lds_store_id(0) {{4}}, {{100}} | lds_read_{op}_resource(0) r0.y, {{4}}, {{{value}}} \\
                | lds_load_id(0) r0.x, {{4}}                                              => {new} 100"
        ));
    }
}

#[test]
fn uavs_and_lds_compare_and_exchange_in_opposite_orders() {
    DECLARED.check(
        "uav_read_cmp_xchg_id(0) r0.y, {0}, {7}, {100} | uav_raw_load_id(0) r0.x, {0}  => 7 100
        uav_read_cmp_xchg_id(0) r0.y, {0}, {100}, {7} | uav_raw_load_id(0) r0.x, {0}   => 100 100
        lds_store_id(0) {0}, {1} | lds_read_cmp_xchg_id(0) r0.y, {0}, {1}, {7} \\
            | lds_load_id(0) r0.x, {0}                                                 => 7 1",
    );
}

#[test]
fn a_sample_takes_the_nearest_texel_and_clamps() {
    DECLARED.check(
        "sample_resource(0)_sampler(0) r0, {1.9 2.5}                         => 118 119 0 0
        sample_resource(0)_sampler(0)_aoffimmi(1.0,-1.0,0.0) r0, {1.0 2.0}   => 112
        sample_resource(0)_sampler(0) r0, {-5.0 1e20}                        => 116
        sample_resource(1)_sampler(0) r0, {0.5 0.5}                          => 112
        load_resource(0) r0._y, {3 1}                                        => 0 115
        load_resource(0) r0, {0 3}                                           => stops: Fault(OutOfBounds)",
    );
}

#[test]
fn a_pixel_is_stored_after_ret_but_not_after_discard() {
    let program = "il_ps_2_0 | dcl_output_generic o1 | dcl_literal l0, 1, 2, 0, 0
        ftou o1, vWinCoord0 | ieq r0, o1.x, l0 | discard_logicalnz r0.x | ret_logicalnz r0.y
        inot o1.x, o1 | end";
    let machine = Machine { grid: [1, 2, 1], ..Machine::with_threads(3) };
    let found = machine.run(&program.replace('|', "\n"), "o1").unwrap();
    assert_eq!(found[..16], [!0, 0, 102, 103, 2, 0, 106, 107, !0, 1, 110, 111, 2, 1, 114, 115]);
}

#[test]
fn what_is_not_simulated_stops_only_when_reached() {
    check(
        "dcl_gds_id(0) 4 | gds_read_add_id(0) r0, r1, r2           => stops: Unsupported
        sample_g_resource(0)_sampler(0) r0, r1, r2, r3            => stops: Unsupported
        loop_rep r1 | break | endloop                             => stops: Unsupported
        mov r0, {1} | if_logicalz r0 | dsx r0, r1 | endif         => 1",
    );
}
