//! What is installed beside the binary.

use crate::sandbox::Sandbox;

#[test]
fn each_shell_gets_the_commands_and_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = sandbox.output(&format!("completions {shell}"));
        assert!(script.contains("disasm") && script.contains("max-instructions"), "{shell}");
    }
}

#[test]
fn each_command_has_a_man_page_with_its_example() {
    let sandbox = Sandbox::new();
    sandbox.output("man --into man1");
    let overview = sandbox.text("man1/warpstep.1");
    assert!(overview.contains("EXIT STATUS") && overview == sandbox.output("man"));
    for command in sandbox.commands() {
        let page = sandbox.text(&format!("man1/warpstep-{command}.1"));
        assert!(page.contains(&format!("\nwarpstep {command}")), "{page}");
        assert!(overview.contains(&format!("warpstep\\-{command}(1)")), "{command}");
    }
    assert!(sandbox.refusal("man trce").contains("did you mean `trace`?"));
}
