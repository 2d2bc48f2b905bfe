//! `--script`, through the real binary.

use std::io::{Seek, Write};
use std::process::Command;

/// The status, standard output and standard error.
fn script(commands: &str) -> (Option<i32>, String, String) {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(commands.as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_warpstep"))
        .args(["debug", "programs/collatz/collatz.ron", "--script", "-"])
        .stdin(input)
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code(), stdout, stderr)
}

#[test]
fn a_script_prints_only_results_and_ends_at_quit() {
    let result = script("# a comment\r\n\r\nprint %tid.x + 1\r\nquit\r\nprint 2\r\n");
    assert_eq!(result, (Some(0), "%tid.x + 1 = 1 + lane\n".into(), String::new()));
}

#[test]
fn a_bad_command_ends_it_with_its_line() {
    let (status, stdout, stderr) = script("print 1\ncontineu\nprint 2\n");
    assert_eq!((status, &*stdout), (Some(2), "1 = 1\n"));
    assert!(stderr.contains("standard input:2") && stderr.contains("`continue`"), "{stderr}");
}
