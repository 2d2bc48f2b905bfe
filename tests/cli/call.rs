//! `warpstep call`.

use crate::sandbox::Sandbox;

#[test]
fn numbers_take_the_types_that_a_user_means() {
    let sandbox = Sandbox::new();
    let calls = [
        "macros.txt __halve_f32 1,-0.5,0x40800000,-inf",
        "macros.txt __add_f64 1 -0.25",
        "macros.txt sum_and_difference -1,0x10 'I8(-2),U32(3)'",
        "--buffer a=Iota(U32,2) --bind uav0=a macros.txt fetch 4",
        "kernels.ptx negate 5",
        "kernels.ptx swap 1,2",
    ];
    let shown =
        |call| format!("$ warpstep call {call}\n{}", sandbox.output(&format!("call {call}")));
    insta::assert_snapshot!(calls.map(shown).concat());
}

#[test]
fn a_fault_is_reported_as_in_a_run() {
    let line = "call --buffer a=Iota(U32,2) --bind uav0=a macros.txt fetch 8";
    let (result, error) = Sandbox::new().run(1, line);
    assert_eq!(result, "");
    assert!(error.starts_with("error: OutOfBounds") && error.contains("macros.txt:30"), "{error}");
}

#[test]
fn bad_calls_are_refused() {
    insta::assert_snapshot!(Sandbox::new().refusals(&[
        "call macros.txt __halve_f33 1",
        "call macros.txt __halve_f32",
        "call macros.txt __halve_f32 1,2,3,4,5",
        "call macros.txt __halve_f32 1,two",
        "call macros.txt __halve_f32 1 --seed 2",
        "call macros.txt forgetful 1",
        "call kernels.ptx nothing",
    ]));
}
