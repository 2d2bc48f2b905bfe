//! Keeps docs/debugger.md true.

use crate::{PROMPT, debug, transcript};

const PAGE: &str = include_str!("../../docs/debugger.md");

/// A block that does not open a launch carries on from the one before.
#[test]
fn the_transcripts_are_what_the_debugger_prints() {
    let blocks = PAGE.split("```").filter_map(|block| block.strip_prefix("console\n"));
    let text: String = blocks.collect();
    let sessions: Vec<_> = text.split("$ warpstep debug ").skip(1).collect();
    assert!(!sessions.is_empty());
    for session in sessions {
        let (launch, shown) = session.split_once('\n').unwrap();
        let actual = transcript(launch, shown.lines().filter_map(|line| line.strip_prefix(PROMPT)));
        assert!(shown == actual, "docs/debugger.md should show\n{actual}");
    }
}

#[test]
fn the_table_of_commands_is_that_of_help() {
    let table: String = debug("programs/saxpy/saxpy.ron", |session| {
        let names = warpstep_debug::complete(session, "");
        let row = |name: &String| {
            let help = session.execute(&format!("help {name}"), &mut |_| true).unwrap();
            let lines: Vec<_> = help.lines().map(|line| line.trim().replace('|', "\\|")).collect();
            format!("| `{}` | {} |\n", lines[0], lines[1])
        };
        names.iter().map(row).collect()
    });
    let rows = PAGE.lines().skip_while(|line| *line != "| command | what it does |").skip(2);
    let mut rows: Vec<_> = rows.take_while(|line| !line.is_empty()).collect();
    let mut wanted: Vec<_> = table.lines().collect();
    rows.sort_unstable();
    wanted.sort_unstable();
    assert!(rows == wanted, "docs/debugger.md should have these rows\n{table}");
}
