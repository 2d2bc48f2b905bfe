//! Commands, one a line, in a session on a kernel with shared memory and barriers.

#![no_main]

use std::path::Path;

use warpstep_engine::Options;
use warpstep_launch::{Job, Spec};

const LAUNCH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../programs/race/race.ron");

warpstep_fuzz::takes_text!();

libfuzzer_sys::fuzz_target!(|script: &str| {
    let mut job = Job::prepare(Spec::read(Path::new(LAUNCH)).unwrap()).unwrap();
    // With `set`, a script can make the kernel endless.
    let options = Options { max_instructions: Some(2_000), ..Options::default() };
    warpstep_debug::debug(&mut job, &options, 1 << 20, |session| {
        for line in script.lines().take(32) {
            warpstep_debug::complete(session, line);
            _ = session.execute(line, &mut |_| true);
        }
    })
    .unwrap();
});
