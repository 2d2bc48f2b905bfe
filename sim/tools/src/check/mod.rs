//! The checkers. Each watches a run as a probe, and adds to one list of findings.

mod finding;
mod race;
mod report;
mod resident;
mod sparse;
mod uninit;

use std::ops::Range;

use finding::Findings;
pub use finding::{Cause, Finding, Hazard, Party, Place, Usage};
use race::Inputs;
pub use report::{Element, Report, Site, examine, run_if_needed};
use warpstep_engine::probe::{Act, Moment, Probe};
use warpstep_engine::{Options, Outcome};
use warpstep_launch::{Buffer, Error, Job};

/// A run with every checker on.
#[derive(Clone, Debug)]
pub struct Checked {
    pub outcome: Outcome,
    /// In the order of their discovery, notes among them.
    pub findings: Vec<Finding>,
}

/// Makes the run that a job makes on one thread, and checks it.
///
/// # Errors
/// When the launch cannot start.
pub fn check(job: &mut Job, options: &Options) -> Result<Checked, Error> {
    let inputs = Inputs::new(job.buffers().iter().map(|buffer| addresses(job, buffer)));
    match attempt(job, options, inputs)? {
        (checked, None) => Ok(checked),
        (_, Some(inputs)) => {
            job.reset()?;
            Ok(attempt(job, options, inputs)?.0)
        }
    }
}

fn addresses(job: &Job, buffer: &Buffer) -> Range<u64> {
    let start = job.memory.address(buffer.id);
    start..start + buffer.layout.bytes()
}

/// Also gives the true inputs, if a buffer was mistaken for one.
fn attempt(
    job: &mut Job,
    options: &Options,
    inputs: Inputs,
) -> Result<(Checked, Option<Inputs>), Error> {
    let unwritten = job.buffers().iter().filter(|it| it.is_unwritten).map(|it| addresses(job, it));
    let mut checkers = Checkers {
        races: race::Races::new(&job.module, &job.launch, inputs),
        unwritten: uninit::Unwritten::new(&job.module, unwritten.collect()),
        findings: Findings::default(),
    };
    let (module, launch, memory) = (&job.module, &job.launch, &mut job.memory);
    let outcome = warpstep_engine::run_probed(module, launch, memory, options, &mut checkers);
    let findings = checkers.findings.into_vec();
    let checked = Checked { outcome: outcome.map_err(|error| job.refusal(&error))?, findings };
    Ok((checked, checkers.races.inputs.correction()))
}

struct Checkers<'a> {
    races: race::Races,
    unwritten: uninit::Unwritten<'a>,
    findings: Findings,
}

impl Probe for Checkers<'_> {
    fn see(&mut self, at: &Moment, act: &Act) {
        self.races.see(at, act, &mut self.findings);
        self.unwritten.see(at, act, &mut self.findings);
    }
}
