//! `bench`. Times vary, so these check only what follows from them.
#![cfg(unix)]

use insta::assert_snapshot;

use crate::sandbox::Sandbox;

#[test]
fn the_table_has_least_times_ratios_and_their_mean() {
    let sandbox = Sandbox::new();
    // The baseline is slow the first time that it does a job.
    let script =
        r#"test -e "$1.ran" && t=0.000001 || t=1; touch "$1.ran"; echo cpu_seconds=9 seconds=$t"#;
    sandbox.write("baseline.sh", script);
    sandbox.idle_launch("jobs/it's.ron", "");
    sandbox.idle_launch("jobs/second.ron", "grid: [64]");
    let table = sandbox.output(
        "bench jobs --runs 2 --threads 1,2 --baseline 'c=sh baseline.sh {}' --baseline 'X=1 echo seconds=2'",
    );
    let cells = |line: &str| -> Vec<String> {
        line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(Into::into).collect()
    };
    let rows: Vec<_> = table.lines().map(cells).collect();
    let heading = "job|1 thread|2 threads|c|baseline|time/c|time/baseline|speed-up on 2";
    assert_eq!(rows[0].join("|"), heading);
    assert_eq!([&rows[1][0], &rows[1][3], &rows[1][4]], ["it's", "0.00 ms", "2000.00 ms"]);
    let ratio =
        |row: usize, column: usize| rows[row][column].trim_end_matches('x').parse::<f64>().unwrap();
    assert_eq!(rows[3][0], "geometric mean");
    assert!((ratio(3, 1) / (ratio(1, 5) * ratio(2, 5)).sqrt() - 1.0).abs() < 0.01, "{table}");
}

#[test]
fn a_wrong_answer_gets_no_time() {
    let sandbox = Sandbox::new();
    sandbox.idle_launch("l.ron", "expect: [Finding(kind: Trap)]");
    assert_eq!(sandbox.run(1, "bench l.ron").0, "");
}

#[test]
fn a_baseline_must_succeed_and_print_its_time() {
    assert_snapshot!(Sandbox::new().refusals(&[
        "bench version-1.ron --baseline 'exit 3'",
        "bench version-1.ron --baseline 'echo {}'",
    ]));
}
