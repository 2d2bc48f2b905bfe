//! Watching a run, one warp instruction at a time.

use warpstep_uop::{Reg, Space};

use crate::{LaneMask, Location};

/// The most lanes that a warp can have.
pub const MAX_LANES: usize = 64;

/// Something that is told about every instruction of a run.
pub trait Observer {
    /// Whether it listens. For one that does not, the engine is compiled without the calls.
    const ACTIVE: bool = true;

    /// Called once an instruction has its results. That is at once, except where it exchanges
    /// values with lanes or warps that have yet to arrive.
    fn instruction(&mut self, event: &Event);
}

/// No observer.
impl Observer for () {
    const ACTIVE: bool = false;

    fn instruction(&mut self, _: &Event) {}
}

/// One execution of a source instruction by some lanes of a warp.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    pub block: [u32; 3],
    pub warp: u32,
    pub location: Location,
    pub active: LaneMask,
    /// The active lanes whose guard is true. For a branch, those that take it.
    pub enabled: LaneMask,
    /// The source program's registers that it read, as they were before.
    pub reads: &'a [Values],
    /// Those that it wrote, as they are now.
    pub writes: &'a [Values],
    pub accesses: &'a [MemoryAccess],
    /// For a shuffle, the lane that each enabled lane read from.
    pub source_lanes: Option<&'a [u8; MAX_LANES]>,
}

/// A register across a warp, zero-extended. Inactive lanes show zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    pub reg: Reg,
    pub lanes: [u64; MAX_LANES],
}

/// An access by several lanes, each of `size` bytes at its own address in `space`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub kind: AccessKind,
    pub space: Space,
    pub size: u32,
    pub lanes: LaneMask,
    pub addresses: [u64; MAX_LANES],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}
