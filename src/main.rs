//! The `warpstep` command.

mod commands;
mod dot;
mod failure;
mod listing;
mod options;
mod progress;
mod structure;
mod suite;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::terminal::Output;

/// An instruction-level GPU simulator: runs compiled kernels without a GPU.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const AFTER_HELP: &str = "\
Example:
  warpstep init saxpy.ptx -o saxpy.ron
  warpstep run saxpy.ron

Exit status:
  0  all is well
  1  the kernel faulted, a checker found something, or an expectation failed
  2  the input or the command line is wrong";

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let mut out = Output::new();
    let result = command.execute(&mut out);
    let flushed = out.flush();
    match result.and_then(|status| flushed.map(|()| status)) {
        Ok(status) => status.into(),
        Err(failure) => failure.report().into(),
    }
}
