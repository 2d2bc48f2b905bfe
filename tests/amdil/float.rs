use crate::table::check;

#[test]
fn arithmetic_flushes_subnormals_but_moves_keep_bits() {
    check(
        "add r0, {1.0 1 inf}, {2.0 1 -inf}                  => 3.0 0 nan
        sub r0, {1.0}, {3.0}                                => -2.0
        mul_ieee r0, {-1e-30 0.0}, {1e-10 inf}              => -0.0 nan
        mov r0, {1 0x7f800001}                              => 1 0x7f800001
        cmov_logical r0, {0 -0.0 1}, {1}, {0x7f800001}      => 0x7f800001 1 1
        fma r0, {4097.0}, {4097.0}, {-16785408.0}           => 1.0
        mad_ieee r0, {4097.0}, {4097.0}, {-16785408.0}      => 0.0
        lrp r0, {0.25}, {8.0}, {4.0}                        => 5.0",
    );
}

#[test]
fn zero_wins_without_ieee() {
    check(
        "mul r0, {0.0 nan 2.0}, {inf 0.0 3.0}               => 0.0 0.0 6.0
        mad r0, {0.0}, {inf}, {2.0}                         => 2.0
        dp2 r0, {0.0 2.0}, {inf 3.0}                        => 6.0 6.0 6.0 6.0
        dp2_ieee r0, {0.0 2.0}, {inf 3.0}                   => nan
        dp3_ieee r0._y_w, {1.0 2.0 3.0 4.0}, {2.0}          => 0 12.0 0 12.0
        dp4_ieee r0, {1.0 2.0 3.0 4.0}, {2.0}               => 20.0",
    );
}

#[test]
fn zeroop_picks_the_result_at_a_pole() {
    check(
        "div_zeroop(infinity) r0, {1.0 -1.0 0.0 1.0}, {0.0 0.0 0.0 4.0}  => inf -inf nan 0.25
        div_zeroop(inf_else_max) r0, {1.0}, {0.0}           => inf
        div_zeroop(zero) r0, {1.0}, {0.0 2.0}               => 0.0 0.5
        div_zeroop(fltmax) r0, {1.0 -1.0}, {0.0}            => 0x7f7fffff 0xff7fffff
        rcp_zeroop(zero) r0, {0.0}                          => 0.0
        log_zeroop(fltmax) r0, {0.0}                        => 0xff7fffff",
    );
}

#[test]
fn comparisons_give_masks_and_nan_loses() {
    check(
        "eq r0, {1.0 -0.0 nan 2.0}, {1.0 0.0 nan 1.0}       => -1 -1 0 0
        ne r0, {1.0 -0.0 nan 2.0}, {1.0 0.0 nan 1.0}        => 0 0 -1 -1
        lt r0, {1.0 2.0 3.0 nan}, {2.0}                     => -1 0 0 0
        ge r0, {1.0 2.0 3.0 nan}, {2.0}                     => 0 -1 -1 0
        min_ieee r0, {1.0 nan 3.0}, {2.0 2.0 nan}           => 1.0 2.0 3.0
        max r0, {1.0 nan 3.0}, {2.0 2.0 nan}                => 2.0 2.0 3.0",
    );
}

#[test]
fn rounding_and_conversions() {
    check(
        "round_nearest r0, {0.5 1.5 2.5 -0.25}              => 0.0 2.0 2.0 -0.0
        round_z r0, {1.75 -1.75 -0.5}                       => 1.0 -1.0 -0.0
        round_neginf r0, {1.75 -1.25 -0.0}                  => 1.0 -2.0 -0.0
        flr r0, {-0.5}                                      => -1.0
        round_plusinf r0, {1.25 -0.5}                       => 2.0 -0.0
        frc r0, {1.25 -1.25}                                => 0.25 0.75
        ftoi r0, {-1.75 3e9 -3e9 nan}                       => -1 0x7fffffff 0x80000000 0
        ftou r0, {1.75 -1.0 5e9 nan}                        => 1 0 -1 0
        itof r0, {-1 16777217 16777219}                     => -1.0 16777216.0 16777220.0
        utof r0, {-1}                                       => 4294967296.0",
    );
}

#[test]
fn functions_without_vec_read_slot_w() {
    check(
        "sqrt_vec r0, {4.0 9.0 -1.0}                        => 2.0 3.0 nan
        rsq_vec r0, {4.0 0.0 -1.0}                          => 0.5 inf nan
        exp_vec r0, {3.0 -1.0}                              => 8.0 0.5
        log_vec r0, {8.0 0.0 -1.0}                          => 3.0 -inf nan
        sin_vec r0, {0.0 1.0}                               => 0.0 ~0.84147098
        cos_vec r0, {0.0 1.0}                               => 1.0 ~0.54030231
        rcp r0.xy, {1.0 1.0 1.0 4.0}                        => 0.25 0.25 0
        rsq r0, {1.0 4.0}                                   => 0.5
        sqrt r0, {1.0 4.0}                                  => 2.0
        exp r0, {1.0 4.0}                                   => 16.0
        log r0, {1.0 4.0}                                   => 2.0
        sin r0, {0.0 1.0}                                   => ~0.84147098
        cos r0, {0.0 1.0}                                   => ~0.54030231",
    );
}

#[test]
fn composed_functions() {
    check(
        "abs r0, {-1.0 -0.0}                                => 1.0 0.0
        sgn r0, {-2.0 0.0 2.0}                              => -1.0 0.0 1.0
        clamp r0, {-5.0 1.5 5.0}, {1.0}, {2.0}              => 1.0 1.5 2.0
        mod r0, {7.5 -7.5 7.5}, {2.0 2.0 -2.0}              => 1.5 -1.5 1.5
        tan r0, {0.0 1.0}                                   => ~1.5574077
        ln r0, {0.0 10.0}                                   => ~2.3025851
        exn r0, {0.0 1.0}                                   => ~2.7182818
        pow r0, {1.0 4.0}, {1.0 1.5}                        => 8.0
        pow r0, {0.0}, {0.0}                                => 1.0
        ftoi_flr r0, {-0.5 1.5}                             => -1 1
        ftoi_rpi r0, {-0.5 1.5 0.49999997 -1.75}            => 0 2 0 -2",
    );
}
