//! Keeps the manual true.

use std::path::Path;

use warpstep_uop::limits;

use crate::sandbox::{ROOT, Sandbox};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(name)).unwrap()
}

#[test]
fn the_table_of_limits_is_that_of_the_code() {
    let row = |limit: &limits::Limit| {
        format!("| {} | {} |\n", limit.name, indicatif::HumanCount(limit.max))
    };
    let table = format!("| --- | ---: |\n{}\n", limits::ALL.iter().map(row).collect::<String>());
    assert!(page("docs/limits.md").contains(&table), "docs/limits.md should have\n{table}");
}

#[test]
fn every_command_has_an_example_and_every_flag_is_documented() {
    let (sandbox, manual) = (Sandbox::new(), page("docs/commands.md"));
    let overview = sandbox.output("--help");
    let lines = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(commands.contains(&"run"));
    for command in commands {
        let help = sandbox.output(&format!("{command} --help"));
        assert!(help.contains(&format!("\n  warpstep {command}")), "{command} has no example");
        assert!(manual.contains(&format!("## {command}\n")), "{command} has no section");
        for flag in help.split_whitespace().filter(|word| word.starts_with("--")) {
            let flag = flag.trim_end_matches(|c: char| !c.is_alphabetic());
            assert!(
                flag == "--help" || manual.contains(flag),
                "{command} {flag} is not documented"
            );
        }
    }
}

#[test]
fn the_commands_of_the_readme_work() {
    let (sandbox, readme) = (Sandbox::new(), page("README.md").replace("\\\n", ""));
    let prefixes = ["cargo run --release -- ", "warpstep ", "$ warpstep "];
    for block in readme.split("```").skip(1).step_by(2) {
        for line in block.lines() {
            let Some(command) = prefixes.iter().find_map(|p| line.strip_prefix(p)) else {
                continue;
            };
            let has_findings = command.starts_with("check");
            let (stdout, stderr) =
                sandbox.run(has_findings.into(), &command.replace("tests/fixtures/", ""));
            let shown = if has_findings { stdout } else { stderr };
            if line.starts_with('$') {
                assert!(block.contains(shown.trim()), "README.md should show\n{shown}");
            }
        }
    }
    assert!(sandbox.bytes("julia.png").starts_with(b"\x89PNG"));
}

#[test]
fn the_example_of_a_call_is_what_it_prints() {
    let line = "call macros.txt __halve_f32 1,-3";
    let example = format!("$ warpstep {line}\n{}```", Sandbox::new().output(line));
    assert!(page("docs/commands.md").contains(&example), "docs/commands.md should show\n{example}");
}

#[test]
fn the_example_of_a_check_is_what_it_prints() {
    let line = "check programs/race/race.ron";
    let example = format!("$ warpstep {line}\n{}```", Sandbox::new().run(1, line).0);
    assert!(page("docs/checking.md").contains(&example), "docs/checking.md should show\n{example}");
}
