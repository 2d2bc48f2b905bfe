//! Gathers the events of an observed run.

use super::splits::Split;
use super::warp::Warp;
use crate::observer::MAX_LANES;
use crate::plan::Segment;
use crate::rows::Place;
use crate::{Event, LaneMask, MemoryAccess, Observer, Values};

pub struct Recorder<'run, O> {
    observer: &'run mut O,
    reads: Vec<Values>,
    writes: Vec<Values>,
}

impl<'run, O: Observer> Recorder<'run, O> {
    pub fn new(observer: &'run mut O) -> Self {
        Self { observer, reads: Vec::new(), writes: Vec::new() }
    }

    /// Notes what the instruction that a segment completes reads, before it writes anything.
    pub fn capture_reads(&mut self, warp: &mut Warp, segment: &Segment, split: Split) {
        if let Some(visible) = &segment.visible {
            capture(warp, split, &visible.reads, &mut self.reads);
        }
    }

    /// Reports that instruction, with the accesses recorded since the last one.
    pub fn show(
        &mut self,
        block: [u32; 3],
        warp: &mut Warp,
        segment: &Segment,
        split: Split,
        accesses: &mut Vec<MemoryAccess>,
    ) {
        let Some(visible) = &segment.visible else {
            // The accesses of implicit work belong to no instruction.
            accesses.truncate(if segment.is_implicit { 0 } else { accesses.len() });
            return;
        };
        capture(warp, split, &visible.writes, &mut self.writes);
        let guard = visible.guard.and_then(|guard| {
            let values = self.reads.iter().find(|values| values.reg == guard.reg)?;
            let holds = |lane: &usize| (values.lanes[*lane] != 0) != guard.negated;
            Some(LaneMask(split.lanes).lanes().filter(holds).fold(0, |mask, lane| mask | 1 << lane))
        });
        self.observer.instruction(&Event {
            block,
            warp: warp.index,
            location: segment.end,
            active: LaneMask(split.lanes),
            enabled: LaneMask(guard.unwrap_or(split.lanes)),
            reads: &self.reads,
            writes: &self.writes,
            accesses,
            source_lanes: warp.source_lanes.as_deref().filter(|_| visible.shuffles),
        });
        accesses.clear();
    }
}

fn capture(
    warp: &mut Warp,
    split: Split,
    registers: &[(warpstep_uop::Reg, Place)],
    values: &mut Vec<Values>,
) {
    values.clear();
    values.extend(registers.iter().map(|&(reg, _)| Values { reg, lanes: [0; MAX_LANES] }));
    for (&(_, place), values) in registers.iter().zip(values) {
        // The observed plan keeps every register in the frame.
        warp.frames[split.frame as usize].gather(&mut [], place, split.lanes, &mut values.lanes);
    }
}
