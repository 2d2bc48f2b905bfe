//! `warpstep diff`, and the trees that say why.

use insta::assert_snapshot;

use crate::sandbox::Sandbox;

/// Writes a copy of a file with one change.
fn plant(sandbox: &Sandbox, from: &str, to: &str, old: &str, new: &str) {
    let text = sandbox.text(from);
    assert!(text.contains(old), "{from} has no {old}");
    sandbox.write(to, text.replace(old, new));
}

#[test]
fn two_isas_agree_until_a_bug_is_planted() {
    let (sandbox, il) = (Sandbox::new(), "programs/reduce/reduce.il");
    let line = "diff programs/reduce/reduce.ron programs/reduce/reduce-il.ron --depth 2";
    assert_eq!(sandbox.output(line), "`x` agrees\n`sums` agrees\n");
    plant(&sandbox, il, il, "add r1.x", "sub r1.x");
    assert_snapshot!(sandbox.run(1, line).0);
}

#[test]
fn a_value_is_followed_through_atomics_calls_shuffles_and_shared_memory() {
    let sandbox = Sandbox::new();
    let launch = r#"Launch(program: "traced.ptx", kernel: "relay", block: [4],
        buffers: {"out": Zeros(U32, 1)}, args: [Buffer("out"), U32(3)])"#;
    sandbox.write("a.ron", launch.replace("[4]", "[4], grid: [2]"));
    sandbox.write("b.ron", launch);
    assert_snapshot!(sandbox.run(1, "diff a.ron b.ron").0);
}

#[test]
fn a_value_is_followed_through_a_macro_to_an_input_that_differed() {
    let sandbox = Sandbox::new();
    let launch = r#"Launch(program: "gather.il", macros: ["macros.txt"], block: [2],
        buffers: {"in": I32([5, 6]), "out": Zeros(I32, 2), "zero": Zeros(U32, 32)},
        bind: {"uav0": "in", "uav1": "out", "cb0": "zero", "cb1": "zero"})"#;
    sandbox.write("a.ron", launch);
    plant(&sandbox, "a.ron", "b.ron", "[5, 6]", "[5, 7]");
    assert_snapshot!(sandbox.run(1, "diff a.ron b.ron").0);
}

#[test]
fn each_tolerance_counts() {
    let sandbox = Sandbox::new();
    sandbox.idle_launch("a.ron", r#"buffers: {"x": F32([1.0])}"#);
    sandbox.idle_launch("b.ron", r#"buffers: {"x": F32([1.0000002])}"#);
    for (loose, tight) in [("--ulp 2", "--ulp 1"), ("--rel 1e-6", "--rel 1e-8"), ("--abs 1", "")] {
        sandbox.run(0, &format!("diff a.ron b.ron {loose}"));
        sandbox.run(1, &format!("diff a.ron b.ron {tight}"));
    }
}

#[test]
fn what_cannot_be_compared_is_said() {
    let sandbox = Sandbox::new();
    sandbox.idle_launch("a.ron", r#"buffers: {"x": Zeros(F32, 4), "y": Zeros(F32, 1)}"#);
    sandbox.idle_launch("b.ron", r#"buffers: {"x": Zeros(F32, 5)}"#);
    sandbox.idle_launch("none.ron", "");
    let (stdout, stderr) = sandbox.run(1, "diff a.ron programs/overrun/overrun.ron");
    assert_eq!(stdout, "");
    assert!(stderr.contains("OutOfBounds") && stderr.contains("overrun.ron did not finish"));
    let refusals = sandbox.refusals(&["diff a.ron none.ron", "diff a.ron b.ron --rel=-1"]);
    assert_snapshot!(sandbox.run(1, "diff a.ron b.ron").0 + &refusals);
}
