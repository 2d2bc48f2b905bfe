//! Tests of the debugging session, through its commands.

mod docs;
mod scripts;
mod transcripts;
mod travel;

use std::path::Path;

use warpstep_debug::Session;
use warpstep_engine::Options;
use warpstep_launch::{Job, Spec};
use warpstep_tools::History;

const PROMPT: &str = "(warpstep) ";

/// Tests start in the project's root, which `launch` is relative to.
fn job(launch: &str) -> Job {
    Job::prepare(Spec::read(Path::new(launch)).unwrap()).unwrap()
}

fn debug<T>(launch: &str, body: impl FnOnce(&mut Session) -> T) -> T {
    warpstep_debug::debug(&mut job(launch), &Options::default(), History::DEFAULT_BUDGET, body)
        .unwrap()
}

/// Each command after a prompt, and then its reply or its error.
fn transcript<'a>(launch: &str, commands: impl IntoIterator<Item = &'a str>) -> String {
    debug(launch, |session| {
        let exchange = |command| {
            let reply = session.execute(command, &mut |_| true);
            let reply = reply.unwrap_or_else(|why| format!("error: {why}"));
            format!("{PROMPT}{command}\n{reply}").trim_end().to_owned() + "\n"
        };
        commands.into_iter().map(exchange).collect()
    })
}
