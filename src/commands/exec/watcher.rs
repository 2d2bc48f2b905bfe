//! Gives a command's launches to the tools. Each works on a copy, so the command never notices.

use std::collections::HashSet;

use warpstep_cuda::Event;
use warpstep_engine::{Options, StopKind};
use warpstep_launch::{Capture, Ending, counted};
use warpstep_tools::{History, check, profile};

use super::Args;
use super::totals::Totals;
use crate::commands::check::moves_to;
use crate::commands::debug;
use crate::failure::{Failure, Result, Status};
use crate::terminal::{self, Output};

pub struct Watcher<'a> {
    args: &'a Args,
    options: Options,
    launches: usize,
    captures: usize,
    /// The findings so far, each of which is shown once however many launches have it.
    found: HashSet<String>,
    faults: usize,
    totals: Totals,
    has_debugged: bool,
    /// The worst that has happened to a tool.
    status: Status,
}

impl<'a> Watcher<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self {
            args,
            options: args.engine.options(1, args.timeout),
            launches: 0,
            captures: 0,
            found: HashSet::new(),
            faults: 0,
            totals: Totals::default(),
            has_debugged: false,
            status: Status::Success,
        }
    }

    pub fn see(&mut self, event: Event, out: &mut Output) {
        let result = match event {
            Event::Problem(error) => return terminal::report(&error),
            Event::Starting(capture) => self.start(&capture, out),
            Event::Ended(capture, ending) => self.end(&capture, &ending, out),
        };
        if let Err(failure) = result {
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
        let (_, reports) = check::examine(&mut job, &self.options)?;
        // A stop is reported when the launch itself comes to it.
        let findings = || reports.iter().filter(|report| !report.is_note && !report.is_stop);
        for report in findings().filter(|report| self.found.insert(report.identity(&job.module))) {
            let mut drawing = report.draw(&job.module);
            let note = format!("in launch {}, of `{}`", self.launches, capture.kernel());
            drawing.diagnostics[0].notes.push(note);
            terminal::report(&drawing);
        }
        findings().next().map_or(Ok(()), |it| self.debug(capture, &moves_to(it, &job.launch), out))
    }

    fn end(&mut self, capture: &Capture, ending: &Ending, out: &mut Output) -> Result<()> {
        if let Some(folder) = &self.args.capture {
            self.captures += 1;
            let folder = folder.join(format!("{:04}-{}", self.captures, capture.file_stem()));
            capture.write(&folder, ending).map_err(|why| Failure::file("write", &folder, &why))?;
        }
        let Some(stop) = &ending.outcome.stop else { return Ok(()) };
        match stop.kind {
            _ if !self.args.check => {}
            StopKind::Fault(_) => self.faults += 1,
            // The rest of the launch is unchecked, which must not pass for clean.
            StopKind::Unsupported => self.status = Status::BadInput,
            _ => self.status = self.status.max(Status::Failed),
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
        }
        if let Some(folder) = capture {
            let captured = launches(self.captures);
            terminal::note(&format!("captured {captured} in `{}`", folder.display()));
        }
        let findings = self.found.len() + self.faults;
        if *check {
            let found =
                if findings == 0 { "no findings".into() } else { counted(findings, "finding") };
            terminal::note(&format!("checked {}: {found}", launches(self.launches)));
        }
        self.status.max(if findings == 0 { Status::Success } else { Status::Failed })
    }
}
