//! What kernels print, and the launches of cooperative grids and clusters.

use crate::sandbox::Sandbox;

const LIST: &str = "programs/list/list.ron";

/// Prints an escape sequence, a C1 control and a newline, and then traps.
const NOISY: &str = ".version 8.0\n.target sm_80\n.address_size 64
    .extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
    .global .b8 text[] = {104, 105, 27, 99, 194, 155, 10, 0};
    .entry k() {
        .reg .b64 %d; .reg .b32 %r;
        mov.u64 %d, text; call (%r), vprintf, (%d, 0); trap;
    }";

#[test]
fn text_is_shown_before_a_fault_and_without_control_characters() {
    let (sandbox, shown) = (Sandbox::new(), "hi\u{fffd}c\u{fffd}\n");
    sandbox.write("k.ptx", NOISY);
    sandbox.write("k.ron", r#"Launch(program: "k.ptx")"#);
    sandbox.write("script", "continue\ninfo printed\n");
    assert_eq!(sandbox.run(1, "run k.ron").0, shown);
    assert!(sandbox.run(1, "run k.ron --json").0.contains(r#""printed":"hi\u001bc\u009b\n""#));
    assert!(sandbox.run(1, "test k.ron").0.contains(&format!("| {shown}")));
    let debugged = sandbox.command("debug k.ron --script script").output().unwrap().stdout;
    assert_eq!(String::from_utf8(debugged).unwrap().matches(&format!("| {shown}")).count(), 2);
}

#[test]
fn text_gives_way_to_buffers() {
    let line = "run programs/list/list.ptx --cooperative --buffer 'x=Zeros(U8, 1)' --print x";
    let (stdout, stderr) = Sandbox::new().run(0, line);
    assert!(stdout.starts_with("x: ") && stderr.starts_with("found  0.00\n"), "{stdout}{stderr}");
}

#[test]
fn wrong_text_is_explained() {
    let sandbox = Sandbox::new();
    for (from, to, words) in [
        (", any_order: true", "", r#"line 1 of what the kernel printed is "found  "#),
        (r"found  0.50\n", "", r#"printed "found  0.50\n", which is a line too many"#),
        (r"found  0.50\n", r"found  0.25\n", r#"did not print the line "found  0.25\n""#),
        ("heap_bytes: 1024", "heap_bytes: 32", "the assertion `node != nullptr` failed"),
        ("cooperative: true", "cooperative: false", "Trap"),
    ] {
        sandbox.write("programs/list/l.ron", sandbox.text(LIST).replace(from, to));
        let (_, stderr) = sandbox.run(1, "run programs/list/l.ron --threads 1");
        assert!(stderr.contains(words), "{stderr}");
    }
}

#[test]
fn a_cooperative_grid_must_be_resident() {
    let (sandbox, run) = (Sandbox::new(), "run programs/list/list.ptx --cooperative");
    for threads in [1, 2] {
        let text = sandbox.output(&format!("{run} --grid 100 --block 40 --threads {threads}"));
        assert_eq!(text.lines().count(), 100);
    }
    let refusal = sandbox.refusal(&format!("{run} --grid 257 --block 1024"));
    assert!(refusal.contains("only 256 of its 257 blocks"), "{refusal}");
}

#[test]
fn a_required_cluster_is_known_and_kept() {
    let (sandbox, program) = (Sandbox::new(), "programs/cluster/cluster.ptx");
    assert!(sandbox.output(&format!("info {program}")).contains("exactly [4, 1, 1]"));
    let args = "--arg 'a=Zeros(U8, 8)' --arg 'b=Zeros(U32, 256)'";
    for (shape, words) in [
        ("--grid 10", "not made of whole clusters"),
        ("--grid 4 --cluster 2", "requires a cluster of [4, 1, 1]"),
    ] {
        assert!(sandbox.refusal(&format!("run {program} {shape} {args}")).contains(words));
    }
}

#[test]
fn init_writes_launches_that_run() {
    let sandbox = Sandbox::new();
    for name in ["cluster", "list"] {
        sandbox.write("l.ron", sandbox.output(&format!("init programs/{name}/{name}.ptx")));
        sandbox.output("run l.ron");
    }
    assert!(sandbox.output("init programs/tiles/tiles.ptx").contains("TensorMap(buffer: \"arg1\""));
}
