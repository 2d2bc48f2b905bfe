//! Runs micro-ops, a warp at a time.

mod launch;
mod memory;
mod outcome;
mod simd;

pub use launch::{Argument, Launch, LaunchError, Options, Progress, Rows};
pub use memory::{BufferId, Memory};
pub use outcome::{
    Counts, FaultKind, LaneMask, Location, Outcome, Stop, StopKind, Thread, WarpState,
};
pub use simd::Simd;
use warpstep_uop::{FuncId, Module};

/// Runs a launch of a verified module at full speed.
///
/// # Errors
/// When the launch cannot start. What goes wrong in the kernel is a part of the [`Outcome`].
pub fn run(
    _module: &Module,
    _launch: &Launch,
    _memory: &mut Memory,
    _options: &Options,
) -> Result<Outcome, LaunchError> {
    todo!()
}

/// The bytes of shared memory that a function and its callees declare, with their padding.
pub fn static_shared_bytes(_module: &Module, _function: FuncId) -> u64 {
    todo!()
}
