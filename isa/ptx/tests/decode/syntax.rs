//! Lines of PTX, sorted by whether `ptxas` takes them.

use crate::{decode, program};

pub const STATEMENTS: &str = include_str!("syntax/valid-statements.txt");
pub const ITEMS: &str = include_str!("syntax/valid-items.txt");

#[track_caller]
fn expect_errors(count: usize, lines: &str, place: impl Fn(&str) -> String) {
    let wrong = lines.lines().filter_map(|line| {
        let errors = decode(&place(line)).err().unwrap_or_default();
        (errors.len() != count).then(|| format!("{line}\n{}", errors.concat()))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "each should have {count} errors:\n{}", wrong.join("\n"));
}

#[test]
fn valid_lines_are_accepted() {
    expect_errors(0, STATEMENTS, |line| program("", line));
    expect_errors(0, ITEMS, |line| program(line, ""));
}

#[test]
fn an_invalid_line_gives_one_error() {
    expect_errors(1, include_str!("syntax/invalid-statements.txt"), |line| program("", line));
    expect_errors(1, include_str!("syntax/invalid-items.txt"), |line| program(line, ""));
}

#[test]
fn early_ptx_has_parameters_in_the_body_and_no_precision() {
    let text = ".version 1.2\n.target sm_10, map_f64_to_f32
        .entry k { .param .f32 x; .reg .f32 $f; ld.param.f32 $f, [x]; div.f32 $f, $f, $f; }";
    let module = decode(text).unwrap();
    assert_eq!(module.functions[module.function_named("k").unwrap()].params.len(), 1);
}

#[test]
fn what_is_not_simulated_loads_and_is_listed() {
    let module =
        decode(&program("", "tex.level.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [%rd0, {%r0}], 1;"));
    let listed: Vec<_> = module.unwrap().unsupported.into_iter().map(|it| it.what).collect();
    assert_eq!(listed, ["`tex` with `.level`"]);
}
