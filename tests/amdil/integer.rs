use crate::table::check;

#[test]
fn arithmetic_wraps_and_never_faults() {
    check(
        "iadd r0, {-1}, {2}                           => 1
        inegate r0, {1 0x80000000}                    => -1 0x80000000
        imul r0, {-3 0x10001}, {5 0x10000}            => -15 0x10000
        umad r0, {3}, {5}, {-1}                       => 14
        imul_high r0, {-1}, {2}                       => -1
        umul_high r0, {-1}, {2}                       => 1
        umul24 r0, {0x01ffffff}, {0xff000002}         => 0x01fffffe
        umad24 r0, {0x01000002}, {3}, {0x01000000}    => 0x01000006
        udiv r0, {-1 7}, {2 0}                        => 0x7fffffff -1
        umod r0, {-1 7}, {10 0}                       => 5 -1",
    );
}

#[test]
fn the_first_letter_says_whether_it_is_signed() {
    check(
        "imin r0.x, {-1}, {1} | imax r0.y, {-1}, {1} | umin r0.z, {-1}, {1} \\
            | umax r0.w, {-1}, {1}                    => -1 1 1 -1
        ieq r0, {-1 0 1}, {0}                         => 0 -1 0
        ine r0, {-1 0 1}, {0}                         => -1 0 -1
        ilt r0, {-1 0 1}, {0}                         => -1 0 0
        ige r0, {-1 0 1}, {0}                         => 0 -1 -1
        ult r0, {-1 0 1}, {1}                         => 0 -1 0
        uge r0, {-1 0 1}, {1}                         => -1 0 -1",
    );
}

#[test]
fn counts_and_fields_use_five_bits() {
    check(
        "ishl r0, {1}, {31 32 33 -1}                          => 0x80000000 1 2 0x80000000
        ishr r0, {-8}, {1 32}                                 => -4 -8
        ushr r0, {-8}, {28 32}                                => 15 -8
        ubit_extract r0, {8 0 32 8}, {36 4 4 28}, {0xf2345678}  => 0x67 0 0 0xf
        ibit_extract r0, {4 4 0 8}, {0 4 3 28}, {0xf2345678}    => -8 7 0 -1",
    );
}

#[test]
fn bits() {
    check(
        "and r0.x, {12}, {10} | ior r0.y, {12}, {10} | ixor r0.z, {12}, {10} \\
            | inot r0.w, {12}                         => 8 14 6 -13
        ffb_hi r0, {0 1 -1 0x10000}                   => -1 31 0 15
        ffb_lo r0, {0 1 0x80000000 12}                => -1 0 31 2
        icbits r0, {0 -1 0x101}                       => 0 32 2
        bfi r0, {0xff00}, {0x1234}, {0xabcd}          => 0x12cd",
    );
}

#[test]
fn media() {
    check(
        "bitalign r0, {0x12345678}, {0x9abcdef0}, {0 4 36}  => 0x9abcdef0 0x89abcdef 0x89abcdef
        bytealign r0, {0x12345678}, {0x9abcdef0}, {4 1 7}   => 0x9abcdef0 0x789abcde 0x3456789a
        sad r0, {0x00ff0105}, {0xff000301}, {1}             => 517
        sadhi r0, {0x0105}, {0x0301}, {1}                   => 0x60001
        sad4 r0, {1 2 3 4}, {0}, {100 200}                  => 110 110
        u4lerp r0, {0xff010100}, {0xff020201}, {0x01000102}  => 0xff010200
        unpack0 r0.x, {0xff030201} | unpack1 r0.y, {0xff030201} | unpack2 r0.z, {0xff030201} \\
            | unpack3 r0.w, {0xff030201}                    => 1.0 2.0 3.0 255.0
        f_2_u4 r0, {1.0 2.0 3.0 255.0}                      => 0xff030201",
    );
}

#[test]
fn carries_and_narrow_products() {
    check(
        "uadd r0, {-1}, {2}                           => 1
        icarry r0, {-1 -2}, {1}                       => 1 0
        iborrow r0, {0 1 -1}, {1}                     => 1 0 0
        imul24 r0, {0x00ffffff}, {2}                  => -2
        imad24 r0, {0x00ffffff}, {2}, {5}             => 3
        imul24_high r0, {0x00ffffff}, {2}             => -1
        umul24_high r0, {-1}, {-1}                    => 0xffff",
    );
}

#[test]
fn fields_are_made_and_found() {
    check(
        "ffb_shi r0, {0 -1 1 -2}                      => -1 -1 31 31
        ubit_reverse r0, {6}                          => 0x60000000
        ubit_insert r0, {8 0 8}, {4 4 28}, {0x1ab}, {0xffff}  => 0xfabf 0xffff 0xb000ffff
        bfm r0, {4 32}, {8}                           => 0xf00 0",
    );
}

#[test]
fn long_integers_are_pairs() {
    check(
        "i64add r0.xy, {-1 0}, {1 0} | i64sub r0.zw, {0 1}, {1 0}          => 0 1 -1 0
        i64negate r0.xy, {1 0} | u64mul r0.zw, {-1 0}, {2 0}               => -1 -1 -2 1
        i64div r0.xy, {-7 -1}, {2 0} | i64mod r0.zw, {-7 -1}, {2 0}        => -3 -1 -1 -1
        u64div r0.xy, {1 1}, {2 0} | u64mod r0.zw, {-7 -1}, {2 0}          => 0x80000000 0 1 0
        i64min r0.xy, {-1}, {1 0} | u64min r0.zw, {-1}, {1 0}              => -1 -1 1 0
        i64max r0.xy, {-1}, {1 0} | u64max r0.zw, {-1}, {1 0}              => 1 0 -1 -1
        i64shr r0.xy, {0 -2}, {33} | u64shr r0.zw, {0 -2}, {33}            => -1 -1 0x7fffffff 0
        i64shl r0, {1 0}, {97}                                             => 0 2
        i64lt r0.x, {-1}, {0} | u64lt r0.y, {-1}, {0} | i64eq r0.z, {1 2}, {1 3} \\
            | u64ge r0.w, {0 1}, {-1 0}                                    => -1 0 0 -1",
    );
}
