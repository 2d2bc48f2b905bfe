//! Masks, swizzles, modifiers and registers.

use crate::table::{Table, check};

#[test]
fn a_letter_in_a_mask_means_its_own_component() {
    check(
        "mov r0, {9} | mov r0.x_z_, {1 2 3 4}  => 1 9 3 9
        mov r0, {9} | mov r0.y, {1 2 3 4}      => 9 2 9 9
        mov r0, {9} | mov r0.zw, {1 2 3 4}     => 9 9 3 4
        mov r0, {9} | mov r0.x_z, {1 2 3 4}    => 1 9 3 9
        mov r0, {9} | mov r0.0y, {1 2 3 4}     => 0 2 9 9
        mov r0, {9} | mov r0.x ___, {1 2 3 4}  => 1 9 9 9
        mov r0, {9} | mov r0.____, {1}         => 9 9 9 9
        mov r0, {9} | iadd r0.1y_0, {1}, {2}   => 1.0 3 9 0",
    );
}

#[test]
fn swizzles_fill_slots_and_results_are_not_packed() {
    check(
        "mov r0, {1 2 3 4}.wzyx                          => 4 3 2 1
        mov r0, {1 2 3 4}.z                              => 3 3 3 3
        mov r0, {1 2 3 4}.zw                             => 3 4 4 4
        mov r0, {1 2 3 4}.x0z                            => 1 0 3 3
        iadd r0, {1}.x01x, {0}                           => 1 0 1.0 1
        iadd r0._yz_, {1 2 3 4}.xxyx, {10 20 30 40}      => 0 21 32 0
        mov r0, {1 2 3 4} | mov r0, r0.yzwx              => 2 3 4 1
        mov r0, {1 2 3 4} | iadd r0, r0.yxwz, r0.wzyx    => 6 4 6 4
        mov r0, {1 2 3 4} | MOV R0.XY,R0.YX;swap         => 2 1 3 4",
    );
}

#[test]
fn source_modifiers_apply_in_a_fixed_order() {
    check(
        "mov r0, {0.25}_invert                     => 0.75
        mov r0, {2.0}_bias                         => 1.5
        mov r0, {2.0}_x2                           => 4.0
        mov r0, {2.0}_bx2                          => 3.0
        mov r0, {2.0}_x2_bias_invert               => -3.0
        mov r0, {-3.0 0.0 0.5}_sign                => -1.0 0.0 1.0
        mov r0, {2.0 6.0 4.0 8.0}_divcomp(z)       => 0.5 1.5 4.0 8.0
        mov r0, {-1.0 2.0}_neg(xy)_abs             => -1.0 -2.0 2.0
        mov r0, {1.0 2.0}_neg(x).yx                => -2.0 1.0
        mov r0, {-2.0 -0.5 0.5}_neg(xyzw)_sat      => 1.0 0.5 0.0",
    );
}

#[test]
fn negation_depends_on_the_opcode() {
    check(
        "mov r0, {1}_neg(x)                          => 0x80000001 1
        cmov_logical r0, {1}, {1}_neg(x), {0}        => 0x80000001 1
        iadd r0, {5}, {2}_neg(xz)                    => 3 7 3 7
        iadd r0, {0}, {-1}_abs                       => 0x7fffffff
        dadd r0.xy, {d0.1}_neg(xyzw), {d0}           => d-0.1
        dadd r0.xy, {d0.1}_neg(xz), {d0}             => d0.1
        dadd r0.xy, {d0 d-0.1}.zw_abs, {d0}          => d0.1",
    );
}

#[test]
fn a_result_is_scaled_and_then_saturated() {
    check(
        "mov_x2 r0.x, {1.0} | mov_x4 r0.y, {1.0} | mov_x8 r0.z, {1.0}  => 2.0 4.0 8.0
        mov_d2 r0.x, {1.0} | mov_d4 r0.y, {1.0} | mov_d8 r0.z, {1.0}   => 0.5 0.25 0.125
        add_d4_sat r0, {2.0 8.0 -1.0 nan}, {0.0}                       => 0.5 1.0 0.0 0.0",
    );
}

#[test]
fn literals_are_hex_decimal_or_float() {
    check(
        "dcl_literal l50, 0xFF, -2, 1.5f, -1.0e2 | mov r0, l50  => 255 -2 1.5 -100.0
        mov r0, l50 | dcl_literal l50, 1, 2, 3, 4               => 1 2 3 4
        mov r0, r4100                                           => 0 0 0 0",
    );
}

#[test]
fn ids_place_a_thread() {
    // Thread 23 × 24 + 17 is at (1, 0, 2) of the block at (2, 3, 1).
    Table { items: "", grid: [3, 4, 2], block: [4, 2, 3] }.check(
        "mov r0, vTidInGrp             => @569 1 0 2
        mov r0, vThreadGrpID0          => @569 2 3 1
        mov r0, vAbsTid                => @569 9 6 5
        mov r0, vTidInGrpFlat0.x       => @569 17
        mov r0, vThreadGrpIdFlat.x     => @569 23
        mov r0, vAbsTidFlat.x          => @569 569
        mov r0.x, vTid0.x | mov r0.y, vTGroupid0.x | mov r0.z, vaTid0.x  => @569 17 23 569
        mov r0, vWinCoord0             => @569 9.5 6.5
        dcl_input_interp(linear) v0.xy | mov r0, v0  => @569 9.5 6.5",
    );
}
