//! The state of a block, and a round of its warps.

use std::hash::{Hash, Hasher};

use warpstep_uop::limits;

use super::barrier::Barrier;
use super::recorder::Watch;
use super::report::Fault;
use super::stall::Stall;
use super::turn::{Runner, Turn};
use super::warp::Warp;
use super::{Setup, choice, unflatten};
use crate::LaunchError;
use crate::memory::cells::Storage;

#[derive(Clone, Debug)]
pub struct Block {
    /// Its position in the grid, flat and by axis.
    pub number: u64,
    pub id: [u32; 3],
    pub warps: Vec<Warp>,
    pub live_warps: u32,
    pub shared: Storage,
    pub barriers: [Barrier; limits::BARRIERS.max as usize],
    /// The warp instructions that it has executed.
    pub clock: u64,
    pub stall: Stall,
    /// The order in which its warps take turns.
    order: Vec<u32>,
    pass: Pass,
}

/// How far the warps have come in taking one turn each. It is kept so that a pause leaves no mark.
#[derive(Clone, Copy, Debug, Default)]
struct Pass {
    position: usize,
    moved: bool,
    preempted: bool,
}

/// Why a round ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Round {
    Finished,
    Preempted,
    /// Every warp waits, so none ever goes on.
    Hung,
    /// The worker asked for a pause; the next call goes on with the same round.
    Paused,
}

impl Block {
    /// Room for a block, to be [`start`](Self::start)ed any number of times.
    pub fn new(setup: &Setup) -> Result<Self, LaunchError> {
        Ok(Self {
            number: 0,
            id: [0; 3],
            warps: (0..setup.shape.warps).map(Warp::new).collect(),
            live_warps: 0,
            shared: Storage::zeroed("shared memory", setup.layout.shared_bytes)?,
            barriers: Default::default(),
            clock: 0,
            stall: Stall::default(),
            order: (0..setup.shape.warps).collect(),
            pass: Pass::default(),
        })
    }

    pub fn start<O: Watch>(&mut self, runner: &mut Runner<O>, number: u64) {
        let setup = runner.setup;
        (self.number, self.id) = (number, unflatten(number, setup.launch.grid));
        (self.live_warps, self.clock) = (setup.shape.warps, 0);
        (self.barriers, self.stall, self.pass) = Default::default();
        self.shared.bytes_mut().fill(0);
        for warp in &mut self.warps {
            runner.start_warp(warp, number);
        }
        if let seed @ 1.. = setup.options.seed {
            self.order.sort_unstable_by_key(|&warp| choice(choice(seed, number), warp.into()));
        }
    }

    pub fn round<O: Watch>(&mut self, runner: &mut Runner<O>) -> Result<Round, Box<Fault>> {
        runner.context.block_id = self.id;
        runner.context.watch_stores = self.stall.is_suspected();
        loop {
            while let Some(&warp) = self.order.get(self.pass.position) {
                match runner.turn(self, warp as usize)? {
                    Turn::Idle => {}
                    Turn::Yielded => self.pass.moved = true,
                    Turn::Preempted => self.pass.preempted = true,
                    Turn::Paused => return Ok(Round::Paused),
                }
                self.pass.position += 1;
            }
            match std::mem::take(&mut self.pass) {
                _ if self.live_warps == 0 => return Ok(Round::Finished),
                Pass { preempted: true, .. } => return Ok(Round::Preempted),
                Pass { moved: false, .. } => return Ok(Round::Hung),
                _ => {}
            }
        }
    }

    /// A hash of all that its future depends on, apart from global memory.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = rustc_hash::FxHasher::default();
        self.warps.iter().for_each(|warp| warp.hash_state(&mut hasher));
        (self.shared.bytes(), &self.barriers).hash(&mut hasher);
        hasher.finish()
    }
}
