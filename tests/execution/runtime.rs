//! `printf`, `assert`, `malloc` and `free`.

use warpstep_engine::{FaultKind, StopKind};

use crate::{Kernel, threads};

/// Each of the texts is a variable, from `text0` on.
fn calling(texts: &[&str], body: &str) -> Kernel {
    let mut items = String::from(
        ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
        .extern .func (.param .b64 r) malloc(.param .b64 a);
        .extern .func free(.param .b64 a);
        .extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d,
            .param .b64 e);",
    );
    for (number, text) in texts.iter().enumerate() {
        let bytes: String = text.bytes().map(|byte| format!("{byte}, ")).collect();
        items += &format!(".global .b8 text{number}[] = {{{bytes}0}};");
    }
    Kernel { items: items.leak(), ..Kernel::hopper(body.into()).shape(1, 1) }
}

/// Prints `text0` with the values at `%mine`.
const PRINT: &str = "mov.u64 %d0, text0; call (%r0), vprintf, (%d0, %mine);";

/// Stores `int`s, `long`s (which end in L) and `double`s as a compiler does.
fn store(values: &str) -> String {
    let mut end = 0usize;
    let store = |value: &str| {
        let (size, bits) = match (value.parse::<i32>(), value.strip_suffix('L')) {
            (Ok(int), _) => (4, u64::from(int as u32)),
            (_, Some(long)) => (8, long.parse::<i64>().unwrap() as u64),
            _ => (8, value.parse::<f64>().unwrap().to_bits()),
        };
        end = end.next_multiple_of(size) + size;
        format!("st.b{} [%out+{}], {bits:#x};", 8 * size, end - size)
    };
    values.split(' ').map(store).collect()
}

/// The texts are glibc's.
#[test]
fn numbers_are_formatted_as_in_c() {
    for (format, values, wanted) in [
        ("%d %i %u", "-5 7 -1", "-5 7 4294967295"),
        ("%5d|%-5d|%05d|%+d|% d", "42 42 -42 42 42", "   42|42   |-0042|+42| 42"),
        ("%.3d|%8.3d|%08.3d|%.0d|", "7 -7 7 0", "007|    -007|     007||"),
        ("%x %X %#x %#o %#x %#.0o", "255 255 255 8 0 0", "ff FF 0xff 010 0 0"),
        ("%hhd %hu %hhx", "200 70000 511", "-56 4464 ff"),
        ("%d %lld %c %lu", "1 -2L 65 -1L", "1 -2 A 18446744073709551615"),
        ("%zu %llx", "3L -255L", "3 ffffffffffffff01"),
        ("%*d|%*d|%.*f|%.*f", "4 1 -4 1 2 0.125 -1 0.5", "   1|1   |0.12|0.500000"),
        ("%3c|%-3c|100%%", "120 121", "  x|y  |100%"),
        ("%f %.0f %.0f %#.0f", "1.5 0.5 1.5 2.0", "1.500000 0 2 2."),
        ("%8.2f|%-8.2f|%+08.2f", "3.14159 -0.0 2.675", "    3.14|-0.00   |+0002.67"),
        ("%.20f %.0f", "0.1 1e22", "0.10000000000000000555 10000000000000000000000"),
        ("%e %.2E %.0e %#.0e", "1234.5 0.00012 9.5 0.0", "1.234500e+03 1.20E-04 1e+01 0.e+00"),
        ("%g %g %g %g", "100000.0 1000000.0 0.0001 0.00001", "100000 1e+06 0.0001 1e-05"),
        ("%g %#g %.3G %.0g %g", "0.0 1.5 1e-10 25.0 999999.5", "0 1.50000 1E-10 2e+01 1e+06"),
        (
            "%a %A %.1a %.0a %a",
            "1.0 255.5 1.09375 1.5 5e-324",
            "0x1p+0 0X1.FFP+7 0x1.2p+0 0x2p+0 0x0.0000000000001p-1022",
        ),
        ("%010a %#a %a", "1.0 1.0 0.0", "0x00001p+0 0x1.p+0 0x0p+0"),
        ("%f %05F %+e %g", "inf -inf NaN 1e300", "inf  -INF +nan 1e+300"),
        ("%p %p %8p", "4096L 0L 16L", "0x1000 (nil)     0x10"),
        ("%y %d", "3", "%y 3"),
    ] {
        let printed = calling(&[format], &(store(values) + PRINT)).run().outcome.printed;
        assert_eq!(String::from_utf8(printed).unwrap(), wanted, "{format}");
    }
}

#[test]
fn strings_are_read_from_memory_and_the_values_are_counted() {
    let body = format!(
        "mov.u64 %d1, text1; st.v2.u64 [%out], {{%d1, %d1}}; st.u64 [%out+16], %d1; {PRINT}
        st.u32 [%out], %r0; call (%r0), vprintf, (0, 0); st.u32 [%out+4], %r0;"
    );
    let run = calling(&["%s|%6.2s|%-5s|%s", "warp"], &body).run();
    assert_eq!(run.outcome.printed, b"warp|    wa|warp |(null)");
    assert_eq!(run.words[..2], [4, u32::MAX]);
}

#[test]
fn text_comes_block_after_block_on_any_number_of_threads() {
    let kernel = calling(&["%d "], &format!("st.u32 [%mine], %g; {PRINT}")).shape(40, 3);
    let wanted: String = (0..120).map(|thread| format!("{thread} ")).collect();
    for count in [1, 2] {
        assert_eq!(kernel.run_with(&threads(count)).outcome.printed, wanted.as_bytes());
    }
}

#[test]
fn a_failed_assertion_traps_and_keeps_what_was_printed() {
    let body = format!(
        "{PRINT} mov.u64 %d1, text1; mov.u64 %d2, text2; mov.u64 %d3, text3;
        call __assertfail, (%d1, %d2, 12, %d3, 1);"
    );
    let run = calling(&["so far", "n > 0", "k.cu", "void k()"], &body).run();
    assert_eq!(run.stop().kind, StopKind::Fault(FaultKind::Trap));
    assert_eq!(run.stop().message, "the assertion `n > 0` failed, at k.cu:12 in `void k()`");
    assert_eq!(run.outcome.printed, b"so far");
}

#[test]
fn each_thread_gets_memory_of_its_own() {
    let body = "call (%d0), malloc, (20); st.u32 [%d0+16], %g; bar.sync 0;
        ld.u32 %r0, [%d0+16]; st.u32 [%mine], %r0; call free, (%d0); call free, (0);";
    let kernel = calling(&[], body).shape(16, 64);
    kernel.run().expect_words(1024, |thread| thread);
    kernel.run_with(&threads(2)).expect_words(1024, |thread| thread);
}

#[test]
fn a_full_heap_gives_null_until_something_is_freed() {
    let count = |free| {
        let body = format!(
            "L: call (%d0), malloc, (3000000); setp.ne.u64 %p0, %d0, 0; @%p0 add.u32 %r1, %r1, 1;
            {free} add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 50; @%p0 bra L; st.u32 [%out], %r1;"
        );
        calling(&[], &body).run().words[0]
    };
    assert_eq!([count(""), count("call free, (%d0);")], [2, 50]);
}

#[test]
fn an_allocation_is_checked_like_a_buffer() {
    for (body, words) in [
        ("st.u8 [%d0+20], 1;", "1 byte past the end of an allocation in the heap (20 bytes)"),
        ("st.u8 [%d0+-1], 1;", "1 byte before the start"),
        (
            "L: st.u8 [%d0], 1; call free, (%d0); bra L;",
            "store in an allocation of 20 bytes that has been freed",
        ),
        ("call free, (%d0); call free, (%d0);", "has been freed already"),
        ("add.u64 %d0, %d0, 4; call free, (%d0);", "is not the start of an allocation"),
        ("call free, (%out);", "is not the start of an allocation"),
    ] {
        let run = calling(&[], &format!("call (%d0), malloc, (20); {body}")).run();
        assert_eq!(run.stop().kind, StopKind::Fault(FaultKind::OutOfBounds));
        assert!(run.stop().message.contains(words), "{}", run.stop().message);
    }
}

#[test]
fn reserved_shared_memory_is_apart_from_the_kernels_own() {
    let body = ".shared .u32 own[72]; mov.u32 %r0, own; mad.lo.u32 %r0, %t, 4, %r0;
        mov.u32 %r1, %reserved_smem_offset_1; mad.lo.u32 %r1, %t, 4, %r1;
        st.shared.u32 [%r0], 1000; st.shared.u32 [%r1], %t; bar.sync 0;
        ld.shared.u32 %r2, [%r0]; ld.shared.u32 %r3, [%r1]; add.u32 %r2, %r2, %r3;
        st.u32 [%mine], %r2;";
    Kernel::new(body).shape(1, 72).run().expect_words(72, |thread| 1000 + thread);
}
