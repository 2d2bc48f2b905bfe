//! The subcommands.

mod bench;
mod call;
mod cfg;
mod check;
mod completions;
mod debug;
mod demo;
mod diff;
mod disasm;
mod exec;
mod info;
mod init;
mod man;
mod profile;
mod run;
mod test;
mod trace;
mod verify;

use crate::failure::Result;
use crate::terminal::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Call(call::Args),
    Test(test::Args),
    Exec(exec::Args),
    Check(check::Args),
    Profile(profile::Args),
    Trace(trace::Args),
    Diff(diff::Args),
    Debug(debug::Args),
    Demo(demo::Args),
    Verify(verify::Args),
    Info(info::Args),
    Init(init::Args),
    Disasm(disasm::Args),
    Cfg(cfg::Args),
    Bench(bench::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn execute(self, out: &mut Output) -> Result {
        match self {
            Self::Run(args) => run::execute(args, out),
            Self::Call(args) => call::execute(args, out),
            Self::Test(args) => test::execute(&args, out),
            Self::Exec(args) => exec::execute(&args, out),
            Self::Check(args) => check::execute(args, out),
            Self::Profile(args) => profile::execute(args, out),
            Self::Trace(args) => trace::execute(args),
            Self::Diff(args) => diff::execute(&args, out),
            Self::Debug(args) => debug::execute(args, out),
            Self::Demo(args) => demo::execute(&args),
            Self::Verify(args) => verify::execute(&args, out),
            Self::Info(args) => info::execute(&args, out),
            Self::Init(args) => init::execute(&args, out),
            Self::Disasm(args) => disasm::execute(&args, out),
            Self::Cfg(args) => cfg::execute(&args, out),
            Self::Bench(args) => bench::execute(&args, out),
            Self::Completions(args) => completions::execute(&args, out),
            Self::Man(args) => man::execute(&args, out),
        }
    }
}
