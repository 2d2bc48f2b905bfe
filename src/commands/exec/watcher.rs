//! Gives a command's launches to the tools. Each works on a copy, so the command never notices.

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};

use warpstep_cuda::Event;
use warpstep_engine::{Options, StopKind};
use warpstep_launch::{Capture, Ending, counted};
use warpstep_tools::{History, check, profile};

use super::Args;
use super::totals::Totals;
use crate::commands::check::{Suppressions, moves_to};
use crate::commands::debug;
use crate::failure::{Failure, Result, Status};
use crate::terminal::{self, Output};

/// Libraries' kernels have template arguments that would fill a screen.
const LONGEST_NAME: usize = 80;

pub struct Watcher<'a> {
    args: &'a Args,
    options: Options,
    launches: usize,
    captures: usize,
    /// Each kernel's findings, which are shown once however many launches have them.
    found: HashSet<(String, String)>,
    suppressions: Suppressions,
    left_out: HashSet<(String, String)>,
    faults: usize,
    is_all_checked: bool,
    totals: Totals,
    has_debugged: bool,
    /// The worst that has happened to a tool.
    status: Status,
}

impl<'a> Watcher<'a> {
    pub fn new(args: &'a Args, suppressions: Suppressions) -> Self {
        Self {
            args,
            options: args.engine.options(1, args.timeout),
            launches: 0,
            captures: 0,
            found: HashSet::new(),
            suppressions,
            left_out: HashSet::new(),
            faults: 0,
            is_all_checked: true,
            totals: Totals::default(),
            has_debugged: false,
            status: Status::Success,
        }
    }

    pub fn see(&mut self, event: Event, out: &mut Output) {
        let handle = AssertUnwindSafe(|| match event {
            Event::Problem(error) => {
                terminal::report(&error);
                Ok(())
            }
            Event::Starting(capture) => self.start(&capture, out),
            Event::Ended(capture, ending) => self.end(&capture, &ending, out),
        });
        let panicked = |_| Err(Failure::Message("warpstep has a bug, and panicked".into()));
        if let Err(failure) = panic::catch_unwind(handle).unwrap_or_else(panicked) {
            self.status = failure.report();
        }
    }

    fn start(&mut self, capture: &Capture, out: &mut Output) -> Result<()> {
        self.launches += 1;
        if self.args.check {
            self.check(capture, out)?;
        } else if !self.args.kernel.is_empty() {
            self.debug(capture, &[], out)?;
        }
        if self.args.profile {
            let counts = profile::profile(&mut capture.job()?, &self.options)?.total;
            self.totals.add(capture.kernel(), counts);
        }
        Ok(())
    }

    fn check(&mut self, capture: &Capture, out: &mut Output) -> Result<()> {
        let mut job = capture.job()?;
        let (run, reports) = check::examine(&mut job, &self.options)?;
        // The checkers are slow, so they may run out of time though the launch itself does not.
        if run.outcome.stop.is_some_and(|stop| stop.kind == StopKind::Timeout) {
            let launch = self.label(capture);
            terminal::note(&format!("error: the checkers ran out of time in {launch}"));
            self.cut_short(Status::Failed);
        }
        // A stop is reported when the launch itself comes to it.
        let mut first = None;
        for report in reports.iter().filter(|report| report.is_finding()) {
            let identity = (capture.file_stem(), report.identity(&job.module));
            if self.suppressions.cover(&job.module, report) {
                self.left_out.insert(identity);
            } else if self.found.insert(identity) {
                first.get_or_insert(report);
                let mut drawing = report.draw(&job.module);
                drawing.diagnostics[0].notes.push(format!("in {}", self.label(capture)));
                terminal::report(&drawing);
            }
        }
        first.map_or(Ok(()), |it| self.debug(capture, &moves_to(it, &job.launch), out))
    }

    fn label(&self, capture: &Capture) -> String {
        let name = capture.kernel();
        let name = if name.len() > LONGEST_NAME { capture.file_stem() } else { name };
        format!("launch {}, of `{name}`", self.launches)
    }

    /// The rest of a launch is unchecked, which must not pass for clean.
    fn cut_short(&mut self, status: Status) {
        (self.is_all_checked, self.status) = (false, self.status.max(status));
    }

    fn end(&mut self, capture: &Capture, ending: &Ending, out: &mut Output) -> Result<()> {
        if let Some(folder) = &self.args.capture {
            let folder = folder.join(format!("{:04}-{}", self.captures + 1, capture.file_stem()));
            capture.write(&folder, ending).map_err(|why| Failure::file("write", &folder, &why))?;
            self.captures += 1;
        }
        let Some(stop) = &ending.outcome.stop else { return Ok(()) };
        match stop.kind {
            _ if !self.args.check => {}
            StopKind::Fault(_) => self.faults += 1,
            StopKind::Unsupported => self.cut_short(Status::BadInput),
            _ => self.cut_short(Status::Failed),
        }
        let time = ending.outcome.counts.warp_instructions;
        let is_fault = matches!(stop.kind, StopKind::Fault(_));
        self.debug(
            capture,
            &[if is_fault { "goto end".into() } else { format!("goto {time}") }],
            out,
        )
    }

    /// Opens the debugger, if that is wanted and has not happened yet.
    fn debug(&mut self, capture: &Capture, moves: &[String], out: &mut Output) -> Result<()> {
        if !self.args.debug || std::mem::replace(&mut self.has_debugged, true) {
            return Ok(());
        }
        let (mut job, script) = (capture.job()?, self.args.script.as_deref());
        let options = Options { timeout: None, ..self.options.clone() };
        debug::open(&mut job, &options, History::DEFAULT_BUDGET, moves, script, out).map(drop)
    }

    /// Sums up on standard error. Success leaves the exit status to the command.
    pub fn finish(self) -> Status {
        let Args { check, profile, debug, capture, kernel, .. } = self.args;
        let launches = |count| format!("{count} launch{}", if count == 1 { "" } else { "es" });
        if *profile && self.launches > 0 {
            terminal::note(self.totals.table().trim_end());
        }
        if self.launches == 0 && (*check || *profile || *debug || capture.is_some()) {
            let which = if kernel.is_empty() { "" } else { " that `--kernel` names" };
            terminal::note(&format!("warning: the command launched no kernel{which}"));
        } else if *debug && !self.has_debugged {
            let advice = "to debug a launch that goes well, give `--kernel NAME` without `--check`";
            terminal::note(&format!("nothing opened the debugger; {advice}"));
        }
        if let Some(folder) = capture {
            let captured = launches(self.captures);
            terminal::note(&format!("captured {captured} in `{}`", folder.display()));
        }
        let findings = self.found.len() + self.faults;
        if *check {
            let found =
                if findings == 0 { "no findings".into() } else { counted(findings, "finding") };
            let rest = if self.is_all_checked { "" } else { "; not all were checked to the end" };
            let left_out = match self.left_out.len() {
                0 => String::new(),
                count => format!(", {count} left out"),
            };
            terminal::note(&format!(
                "checked {}: {found}{left_out}{rest}",
                launches(self.launches)
            ));
        }
        self.status.max(if findings == 0 { Status::Success } else { Status::Failed })
    }
}
