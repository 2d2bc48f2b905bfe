//! `warpstep check`.

use crate::failure::{Result, Status};
use crate::options::{EngineArgs, LaunchArgs};
use crate::terminal::Output;

/// Find races, reads of unwritten memory, and hangs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn execute(args: Args, out: &mut Output) -> Result {
    let mut job = args.launch.prepare()?;
    let checked = warpstep_tools::check::check(&mut job, &args.engine.options(1, None))?;
    let line = |at: warpstep_engine::Location| {
        job.module.source.place(job.module.functions[at.function].insts[at.inst].span)
    };
    for it in &checked.findings {
        let other = it.other.map(|other| (line(other.location), other.block, other.thread));
        let (own, who) = (line(it.party.location), (it.party.block, it.party.thread));
        writeln!(out, "{:?} x{} {own} {who:?} {other:?} {:?}", it.cause, it.count, it.place)?;
    }
    Ok(Status::Success)
}
