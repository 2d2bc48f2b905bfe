//! A host thread, and the blocks that are resident on it.
//!
//! A worker normally has one block, and runs it to its end, which keeps its registers in cache.
//! It takes on more only when all that it has seem to be waiting, perhaps for those very blocks.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Setup;
use super::block::{Block, Round};
use super::grid::{Grid, Verdict, Vote};
use super::report::{self, Ending, Report};
use super::turn::Runner;
use crate::{LaunchError, Observer, Outcome};

/// The most instructions between two looks at the clock and the limits.
const CHECK_INTERVAL: u64 = 1 << 18;

/// The rounds for each resident block after which more are started, waiting or not.
const PATIENCE: u64 = 1024;

/// Runs the whole grid on this thread.
pub fn run_alone<O: Observer>(setup: &Setup, observer: &mut O) -> Result<Outcome, LaunchError> {
    let grid = Grid::new(setup, 1);
    Ok(report::combine(vec![Worker::new(setup, &grid, observer, true).run()?]))
}

/// Runs the grid on this thread and on as many more as the options ask for.
pub fn run_on_threads(setup: &Setup) -> Result<Outcome, LaunchError> {
    let workers = (setup.options.threads as u64).min(setup.launch.blocks()) as usize;
    if workers <= 1 {
        return run_alone(setup, &mut ());
    }
    let grid = Grid::new(setup, workers);
    let work = || Worker::new(setup, &grid, &mut (), false).run();
    let reports = std::thread::scope(|scope| {
        // A thread that the host refuses leaves its share to the others.
        let spawn = |_| {
            std::thread::Builder::new().spawn_scoped(scope, work).map_err(|_| grid.retire()).ok()
        };
        let helpers: Vec<_> = (1..workers).filter_map(spawn).collect();
        let own = work();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect::<Result<_, _>>()
    });
    Ok(report::combine(reports?))
}

struct Worker<'run, O> {
    runner: Runner<'run, O>,
    grid: &'run Grid,
    resident: Vec<Block>,
    /// Finished blocks, whose memory the next ones reuse.
    spare: Vec<Block>,
    claimed: Range<u64>,
    /// Changes whenever global memory may have, or a block has come or gone.
    epoch: u64,
    /// The epoch when it last reported being stuck.
    reported_epoch: u64,
    vote: Vote,
    rounds_since_start: u64,
    /// The instructions and blocks that the grid and the progress have been told of.
    reported_instructions: u64,
    unreported_blocks: u64,
}

impl<'run, O: Observer> Worker<'run, O> {
    fn new(setup: &'run Setup<'run>, grid: &'run Grid, observer: &'run mut O, alone: bool) -> Self {
        Self {
            runner: Runner::new(setup, observer, alone),
            grid,
            resident: Vec::new(),
            spare: Vec::new(),
            claimed: 0..0,
            epoch: 0,
            reported_epoch: 0,
            vote: Vote::default(),
            rounds_since_start: 0,
            reported_instructions: 0,
            unreported_blocks: 0,
        }
    }

    fn run(mut self) -> Result<Report, LaunchError> {
        let ending = self.run_blocks();
        match &ending {
            Ok(Ending::Finished | Ending::Overtaken) => {}
            Ok(Ending::Faulted(block, _) | Ending::Hung(block)) => {
                self.grid.stop_at(self.resident[*block].number)
            }
            _ => self.grid.stop_at(0),
        }
        self.grid.retire();
        _ = self.report_progress();
        let unstarted = !self.claimed.is_empty() || self.grid.has_unclaimed();
        Ok(Report::new(&mut self.runner, &mut self.resident, ending?, unstarted))
    }

    fn run_blocks(&mut self) -> Result<Ending, LaunchError> {
        while !self.resident.is_empty() || self.start_block()? {
            let mut index = 0;
            while let Some(block) = self.resident.get_mut(index) {
                match block.round(&mut self.runner) {
                    Err(fault) => return Ok(Ending::Faulted(index, fault)),
                    Ok(Round::Hung) => return Ok(Ending::Hung(index)),
                    Ok(Round::Paused) => match self.report_progress() {
                        Ok(left) => {
                            self.runner.pause_at =
                                self.reported_instructions + left.min(CHECK_INTERVAL)
                        }
                        Err(kind) => return Ok(Ending::CutShort(index, kind)),
                    },
                    Ok(Round::Finished) => {
                        self.spare.push(self.resident.remove(index));
                        self.unreported_blocks += 1;
                        self.epoch += 1;
                    }
                    Ok(Round::Preempted) if self.grid.has_stopped() => {
                        return Ok(Ending::Overtaken);
                    }
                    Ok(Round::Preempted) => {
                        self.note_round(index);
                        index += 1;
                    }
                }
            }
            if !self.resident.is_empty() && self.is_deadlocked()? {
                return Ok(Ending::Spinning);
            }
        }
        Ok(Ending::Finished)
    }

    fn start_block(&mut self) -> Result<bool, LaunchError> {
        let has_room = self.resident.len() < self.grid.quota;
        let Some(number) = has_room.then(|| self.grid.next_block(&mut self.claimed)).flatten()
        else {
            return Ok(false);
        };
        let mut block = self.spare.pop().map_or_else(|| Block::new(self.runner.setup), Ok)?;
        block.start(&mut self.runner, number);
        self.resident.push(block);
        self.rounds_since_start = 0;
        Ok(true)
    }

    fn note_round(&mut self, index: usize) {
        let changed = std::mem::take(&mut self.runner.context.changed);
        let polled = std::mem::take(&mut self.runner.polled);
        self.epoch += u64::from(changed);
        let block = &mut self.resident[index];
        let fingerprint = block.stall.wants_fingerprint().then(|| block.fingerprint());
        block.stall.after_round(polled && !changed, self.epoch, fingerprint);
    }

    /// Called when each resident block has been preempted once. Starts more if that may help.
    fn is_deadlocked(&mut self) -> Result<bool, LaunchError> {
        let count = self.resident.len();
        self.rounds_since_start += 1;
        let all_wait = self.resident.iter().all(|block| block.stall.seems_to_wait());
        if all_wait || self.rounds_since_start >= PATIENCE * count as u64 {
            // Doubling finds the block that they wait for in time linear in their number.
            while self.resident.len() < 2 * count && self.start_block()? {}
        }
        if !self.resident.iter().all(|block| block.stall.is_stuck(self.epoch)) {
            return Ok(false);
        }
        match self.grid.report_stuck(&mut self.vote, self.epoch != self.reported_epoch) {
            Verdict::Deadlock => return Ok(true),
            Verdict::LookAgain => self.epoch += 1,
            Verdict::Wait => std::thread::sleep(Duration::from_micros(50)),
        }
        self.reported_epoch = self.epoch;
        Ok(false)
    }

    /// Gives the number of instructions that the run has left.
    fn report_progress(&mut self) -> Result<u64, crate::StopKind> {
        let executed = self.runner.counts.warp_instructions;
        let latest =
            executed.saturating_sub(std::mem::replace(&mut self.reported_instructions, executed));
        if let Some(progress) = &self.runner.setup.options.progress {
            progress.warp_instructions.fetch_add(latest, Relaxed);
            progress.blocks.fetch_add(std::mem::take(&mut self.unreported_blocks), Relaxed);
        }
        self.grid.spend(latest)
    }
}
