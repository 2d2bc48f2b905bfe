//! What to run, and how.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use warpstep_uop::limits::Exceeded;
use warpstep_uop::{FuncId, VarId};

use crate::{BufferId, Simd};

/// One run of a function over a grid of threads.
#[derive(Clone, Debug)]
pub struct Launch {
    /// A kernel, or a device function for every thread to call.
    pub function: FuncId,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Shared memory to add to what the program declares.
    pub shared_bytes: u64,
    /// One for each parameter.
    pub args: Vec<Argument>,
    /// Where each thread's return value goes.
    pub result: Option<Rows>,
    /// Global and constant variables that hold a buffer instead of their own contents.
    pub bindings: Vec<(VarId, BufferId)>,
}

/// The value of a parameter. It has the parameter's size, or is padded with zeros to it.
#[derive(Clone, Debug)]
pub enum Argument {
    /// The same for all threads.
    Bytes(Vec<u8>),
    /// One for each thread; only for parameters that are passed in registers.
    Each(Rows),
}

/// A buffer with a row for each thread of the grid, block after block.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub buffer: BufferId,
    pub row_bytes: u64,
}

/// How to run a launch.
#[derive(Clone, Debug)]
pub struct Options {
    /// Host threads to run blocks on.
    pub threads: usize,
    /// Picks among the schedules that the program allows. With 0, everything goes in order.
    pub seed: u64,
    /// Stops the run after about this many warp instructions.
    pub max_instructions: Option<u64>,
    pub timeout: Option<Duration>,
    pub simd: Simd,
    /// Kept up to date during the run, for another thread to show.
    pub progress: Option<Arc<Progress>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 1,
            seed: 0,
            max_instructions: None,
            timeout: None,
            simd: Simd::best(),
            progress: None,
        }
    }
}

/// How far a run has come.
#[derive(Debug, Default)]
pub struct Progress {
    pub(crate) blocks: AtomicU64,
    pub(crate) warp_instructions: AtomicU64,
}

impl Progress {
    pub fn finished_blocks(&self) -> u64 {
        self.blocks.load(Ordering::Relaxed)
    }

    pub fn warp_instructions(&self) -> u64 {
        self.warp_instructions.load(Ordering::Relaxed)
    }
}

/// Why a launch cannot start.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LaunchError {
    #[error(transparent)]
    Limit(#[from] Exceeded),
    #[error("this machine cannot provide the {bytes} bytes of `{name}`")]
    OutOfMemory { name: String, bytes: u64 },
    /// The launch does not fit the program.
    #[error("{0}")]
    Mismatch(String),
}
