//! `warpstep demo`.

use std::sync::Arc;

use warpstep_engine::Options;
use warpstep_launch::{Job, LaunchFlags, Spec};
use warpstep_tools::History;
use warpstep_uop::Source;

use crate::failure::{Failure, Result};

/// Try the debugger on a built-in kernel
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpstep demo ")]
pub struct Args {}

const GUIDANCE: &str = "\
This kernel draws a disc. Press c to run until the warp splits, then hold s to
watch its lanes loop and rejoin. S steps back. G runs to the end, and 7 shows
the picture. Then press w and type image[9, 16] to ask why it has its value.";

pub fn execute(_: &Args) -> Result {
    if !warpstep_screen::has_terminal() {
        let advice = "the demo needs a terminal; `warpstep debug --script FILE` does not";
        return Err(Failure::Message(advice.into()));
    }
    let program = Source::new("disc.ptx", include_str!("demo/disc.ptx"));
    let source = Source::new("disc.cu", include_str!("demo/disc.cu"));
    let flags = LaunchFlags {
        grid: Some("8".into()),
        block: Some("32,4".into()),
        args: vec!["image=Zeros(I32, [32, 32])".into()],
        ..LaunchFlags::default()
    };
    let mut job = Job::prepare(Spec::of_source(program, &flags)?)?;
    let options = Options { threads: 1, ..Options::default() };
    warpstep_debug::debug(&mut job, &options, History::DEFAULT_BUDGET, |session| {
        session.execute("catch divergence", &mut |_| true).map_err(Failure::Message)?;
        super::debug::show(session, GUIDANCE, vec![Arc::new(source)])
    })?
}
