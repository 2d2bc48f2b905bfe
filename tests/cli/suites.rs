//! `test`.

use insta::assert_snapshot;

use crate::sandbox::Sandbox;

const WRONG: &str = r#"buffers: {"x": U8([1])}, expect: [Equal(buffer: "x", to: U8([2]))]"#;

fn suite() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.idle_launch("suite/a.ron", "");
    sandbox.write("suite/b <&>.ron", b"\xff\x00 no launch");
    sandbox.idle_launch("suite/c.ron", WRONG);
    sandbox.idle_launch("suite/inner/d.ron", "");
    sandbox.idle_launch("suite/inner/cc.ron", "");
    sandbox.write("suite/notes.txt", "not a launch");
    sandbox
}

#[test]
fn a_bad_launch_stops_no_other_and_the_order_is_fixed() {
    let sandbox = suite();
    let (stdout, _) = sandbox.run(1, "test suite suite/a.ron --jobs 1");
    assert_snapshot!(stdout);
    assert_eq!(sandbox.run(1, "test suite --jobs 4 --threads 2 --seed 1").0, stdout);
}

#[test]
fn filters_shards_and_skips_choose_launches() {
    let sandbox = suite();
    sandbox.write("skips", "# known failures\r\nc.ron  # wrong\r\n\r\n./suite/b <&>.ron\r\n");
    sandbox.write("folders", "inner/ # later");
    let lines = [
        "test suite --filter inner/d --filter a.ron",
        "test suite --shard 1/3",
        "test suite --skip-list skips",
        "test suite/inner --skip-list folders",
    ];
    assert_snapshot!(lines.map(|line| format!("$ {line}\n{}", sandbox.output(line))).concat());
}

#[test]
fn a_skip_that_matches_nothing_gets_a_warning() {
    let sandbox = suite();
    sandbox.write("skips", "inner\\d.ron\rc.ron\rgone.ron # renamed\r");
    let (stdout, stderr) = sandbox.run(0, "test suite --filter inner --skip-list skips");
    assert!(stdout.ends_with("\n1 skipped\n1 passed, 0 failed\n"), "{stdout}");
    assert_eq!(stderr, "warning: `gone.ron` in the skip list matches no launch\n");
}

#[test]
fn finding_nothing_to_run_is_an_error() {
    let sandbox = suite();
    sandbox.write("empty/notes.txt", "");
    assert_snapshot!(sandbox.refusals(&[
        "test empty",
        "test suite missing",
        "test suite --filter zebra",
        "test suite --shard 0/2",
        "test suite --skip-list missing",
        "test suite --junit nowhere/report.xml",
    ]));
}

#[test]
fn each_launch_has_limits() {
    let sandbox = Sandbox::new();
    sandbox.write("l.ron", r#"Launch(program: "stops.ptx", kernel: "forever")"#);
    for (flag, kind) in
        [("--timeout 0.01", "Timeout"), ("--max-instructions 99", "InstructionLimit")]
    {
        let (stdout, _) = sandbox.run(1, &format!("test l.ron {flag}"));
        assert!(stdout.contains(kind) && stdout.ends_with("\n0 passed, 1 failed\n"), "{stdout}");
    }
}

#[test]
fn junit_has_every_case_and_escapes_names() {
    let sandbox = suite();
    sandbox.write("skips", "d.ron # \"slow\"");
    sandbox.run(1, "test suite --skip-list skips --junit report.xml");
    let report = sandbox.text("report.xml");
    let untimed = report.split(" time=\"").enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part.split_once('"').unwrap().1,
    });
    assert_snapshot!(untimed.collect::<String>());
}

#[test]
fn bless_records_files_and_lists_and_keeps_the_rest() {
    let sandbox = Sandbox::new();
    let fields = |list: &str| {
        format!(
            r#"buffers: {{"x": Iota(I16, [2, 3]), "y": F32([0.1, 2])}}, expect: [ // é
            Equal(buffer: "x", to: File("new/x.npy")), Equal(buffer: "x", to: File("x.bin")),
            Equal(buffer: "y", to: {list} /* kept */), Near(buffer: "y", to: F32([0, 2]), abs: 0.5)]"#
        )
    };
    sandbox.idle_launch("l.ron", &fields("F32([])"));
    sandbox.idle_launch("wanted.ron", &fields("F32([0.1, 2.0])"));
    sandbox.write("x.bin", "stale");
    let recorded = ["new/x.npy", "x.bin", "l.ron"].map(|name| format!("      recorded {name}\n"));
    let output = |recorded: &str| format!("ok    l.ron\n{recorded}1 passed, 0 failed\n");
    assert_eq!(sandbox.output("test l.ron --bless"), output(&recorded.concat()));
    assert_eq!(sandbox.text("l.ron"), sandbox.text("wanted.ron"));
    assert_eq!(sandbox.bytes("new/x.npy"), sandbox.bytes("version-1.npy"));
    assert_eq!(sandbox.output("test l.ron --bless"), output(""));
}

#[test]
fn bless_says_what_it_will_not_record() {
    let sandbox = Sandbox::new();
    let launch = |name: &str, data: &str, to: &str| {
        let buffers = format!(r#"buffers: {{"x": {data}, "input": File("../version-1.bin")}}"#);
        let fields = format!("{buffers},\nexpect: [Equal(buffer: \"x\", to: {to})]");
        sandbox.idle_launch(&format!("suite/{name}.ron"), &fields);
    };
    launch("generated", "U8([1])", "Zeros(U8, 1)");
    launch("input", "U8([1])", r#"File("../version-1.bin")"#);
    launch("long", "Zeros(U8, 5000)", "U8([])");
    launch("nan", "F32([-NaN])", "F32([])");
    launch("shared-1", "U8([1])", r#"File("shared.bin")"#);
    launch("shared-2", "U8([2])", r#"File("shared.bin")"#);
    let (stdout, _) = sandbox.run(1, "test suite --bless --jobs 1");
    assert_snapshot!(
        stdout.lines().filter(|line| line.starts_with("error")).collect::<Vec<_>>().join("\n")
    );
    assert_eq!(
        (sandbox.text("version-1.bin"), sandbox.bytes("suite/shared.bin")),
        ("abc".into(), vec![1])
    );
}

#[test]
fn bless_never_records_from_a_run_that_faulted() {
    let sandbox = Sandbox::new();
    let launch = sandbox.text("version-1-finding.ron");
    let equal = r#"Equal(buffer: "out", to: File("out.npy"))"#;
    sandbox.write("expected.ron", launch.replace("Finding(", &format!("{equal}, Finding(")));
    sandbox.write("unexpected.ron", launch.replace("Finding(kind: Misaligned)", equal));
    let (stdout, _) = sandbox.run(1, "test expected.ron unexpected.ron --bless");
    assert!(stdout.ends_with("\n0 passed, 2 failed\n"));
    assert!(!sandbox.path("out.npy").exists());
}
