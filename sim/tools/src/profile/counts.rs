//! What is counted.

use std::ops::AddAssign;

/// The counts of one instruction, or the sums for several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// By warps, and the active lanes of all those.
    pub executions: u64,
    pub active_lanes: u64,
    /// The executions that could send lanes different ways, and those that did.
    pub branches: u64,
    pub divergent_branches: u64,
    pub global_requests: u64,
    /// The 32-byte sectors that they touched, and the fewest that could hold the same bytes.
    pub sectors: u64,
    pub ideal_sectors: u64,
    pub shared_requests: u64,
    /// The further passes that they need because a bank gives one word at a time.
    pub bank_conflicts: u64,
    pub atomic_requests: u64,
    /// Their lanes that have the address of an earlier lane.
    pub atomic_collisions: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.executions += other.executions;
        self.active_lanes += other.active_lanes;
        self.branches += other.branches;
        self.divergent_branches += other.divergent_branches;
        self.global_requests += other.global_requests;
        self.sectors += other.sectors;
        self.ideal_sectors += other.ideal_sectors;
        self.shared_requests += other.shared_requests;
        self.bank_conflicts += other.bank_conflicts;
        self.atomic_requests += other.atomic_requests;
        self.atomic_collisions += other.atomic_collisions;
    }
}
