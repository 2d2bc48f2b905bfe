//! Runs one launch of a suite.

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use warpstep_cuda::gpu::{self, Gpu};
use warpstep_engine::Options;
use warpstep_launch::{Error, Job, Recorder, Run, Spec, quote_printed};
use warpstep_tools::check;

use super::select::Case;

/// How much of what a failing launch printed is shown.
const PRINTED_LINES: usize = 20;

pub struct Finished<'a> {
    pub path: &'a Path,
    pub ending: Ending<'a>,
    /// The files that `--bless` changed.
    pub recorded: Vec<PathBuf>,
    pub time: Duration,
}

pub enum Ending<'a> {
    Passed,
    /// For this reason.
    Skipped(&'a str),
    /// It ran, and did not do what it should.
    Failed(Vec<Error>),
    /// It could not be run or judged.
    Broken(Error),
}

impl Ending<'_> {
    pub fn problems(&self) -> &[Error] {
        match self {
            Self::Passed | Self::Skipped(_) => &[],
            Self::Failed(problems) => problems,
            Self::Broken(problem) => std::slice::from_ref(problem),
        }
    }
}

pub fn run<'a>(
    case: &'a Case,
    options: &Options,
    recorder: Option<&Recorder>,
    gpu: Option<&Gpu>,
) -> Finished<'a> {
    let start = Instant::now();
    let mut recorded = Vec::new();
    let attempt = AssertUnwindSafe(|| judge(&case.path, options, recorder, gpu, &mut recorded));
    let ending = match &case.skip {
        Some(reason) => Ending::Skipped(reason),
        None => match panic::catch_unwind(attempt) {
            Ok(Ok(ending)) => ending,
            Ok(Err(error)) => Ending::Broken(error),
            Err(_) => Ending::Broken(Error::about(&case.path, "warpstep has a bug, and panicked")),
        },
    };
    Finished { path: &case.path, ending, recorded, time: start.elapsed() }
}

fn judge(
    path: &Path,
    options: &Options,
    recorder: Option<&Recorder>,
    gpu: Option<&Gpu>,
    recorded: &mut Vec<PathBuf>,
) -> Result<Ending<'static>, Error> {
    let mut job = Job::prepare(Spec::read(path)?)?;
    if recorder.is_none() {
        job.check_expected_data()?;
    }
    let (Run { outcome, .. }, found) = check::run_if_needed(&mut job, options)?;
    if let Some(recorder) = recorder {
        *recorded = recorder.record(&mut job, &outcome)?;
    }
    let mut verdict = job.judge(&outcome, found.as_deref())?;
    let last = verdict.problems.last_mut().and_then(|problem| problem.diagnostics.last_mut());
    if let Some(last) = last.filter(|_| !outcome.printed.is_empty()) {
        let text = quote_printed(&outcome.printed, PRINTED_LINES);
        last.notes.push(format!("the kernel printed\n{text}"));
    }
    if let Some(gpu) = gpu.filter(|_| verdict.passed()) {
        let fault = outcome.stop.map(|_| "`--gpu` runs no launch that faults");
        if let Some(obstacle) = gpu::obstacle(&job).or(fault) {
            return Ok(Ending::Skipped(obstacle));
        }
        verdict.problems = gpu.compare(&job);
    }
    Ok(if verdict.passed() { Ending::Passed } else { Ending::Failed(verdict.problems) })
}
