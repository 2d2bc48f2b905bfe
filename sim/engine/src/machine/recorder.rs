//! Gathers the events of an observed run.

use super::splits::Split;
use super::warp::Warp;
use crate::memory::map::Windows;
use crate::observer::MAX_LANES;
use crate::plan::{Exit, Segment};
use crate::rows::Place;
use crate::{Arrival, Event, Interest, LaneMask, MemoryAccess, Observer, Values};

/// An observer, or none. With none, the engine is compiled without the calls.
pub trait Watch {
    const ACTIVE: bool;

    fn observer(&mut self) -> &mut dyn Observer;
}

impl Watch for () {
    const ACTIVE: bool = false;

    fn observer(&mut self) -> &mut dyn Observer {
        self
    }
}

impl Watch for &mut dyn Observer {
    const ACTIVE: bool = true;

    fn observer(&mut self) -> &mut dyn Observer {
        *self
    }
}

/// What a warp keeps for the observer.
#[derive(Clone, Debug)]
pub struct Watched {
    /// Whether its latest instruction is to be shown, and when that began.
    pub is_shown: bool,
    time: u64,
    /// When each lane began the instruction that it waits in.
    waiting_since: [u64; MAX_LANES],
    /// The lane that each lane last shuffled from.
    pub source_lanes: [u8; MAX_LANES],
}

impl Default for Watched {
    fn default() -> Self {
        Self {
            is_shown: false,
            time: 0,
            waiting_since: [0; MAX_LANES],
            source_lanes: [0; MAX_LANES],
        }
    }
}

#[derive(Default)]
pub struct Recorder {
    /// The instruction that the run last paused before.
    pub next: Option<Arrival>,
    /// Set when the observer asks for a pause, which it cannot do before `resumed_at` has run.
    pub interrupted: bool,
    pub resumed_at: Option<u64>,
    /// How often each segment has begun an instruction.
    pub executions: Vec<u64>,
    /// The lanes that took the latest branch.
    pub taken: u64,
    reads: Vec<Values>,
    writes: Vec<Values>,
}

/// What an event is made from, besides the registers.
pub struct Scene<'a> {
    pub block: [u32; 3],
    pub segment: &'a Segment,
    pub split: Split,
    pub windows: Windows,
    /// Those recorded since the last event.
    pub accesses: &'a mut Vec<MemoryAccess>,
}

impl Recorder {
    /// Asks the observer about an instruction, and says whether it is to begin.
    #[inline]
    pub fn admit(
        &mut self,
        observer: &mut dyn Observer,
        arrival: &Arrival,
        warp: &mut Warp,
        (pc, segment): (u32, &Segment),
    ) -> bool {
        let interest = observer.before(arrival);
        if interest == Interest::Pause && self.resumed_at.is_some_and(|time| time < arrival.time) {
            self.interrupted = true;
            return false;
        }
        self.executions[pc as usize] += 1;
        let watched = warp.watched();
        (watched.is_shown, watched.time) = (interest != Interest::Skip, arrival.time);
        if waits(segment) {
            arrival.lanes.lanes().for_each(|lane| watched.waiting_since[lane] = arrival.time);
            // Other lanes may run before it ends, and would overwrite the observer's answer.
            watched.is_shown = true;
        }
        true
    }

    /// Notes what the instruction that a segment completes reads, before it writes anything.
    pub fn capture_reads(&mut self, warp: &Warp, segment: &Segment, split: Split) {
        if let Some(visible) = &segment.visible {
            capture(warp, split, &visible.reads, &mut self.reads);
        }
    }

    /// Reports that instruction.
    pub fn show(&mut self, observer: &mut dyn Observer, warp: &Warp, scene: Scene) {
        let Scene { block, segment, split, windows, accesses } = scene;
        let (Some(visible), Some(watched)) = (&segment.visible, &warp.watched) else {
            // The accesses of implicit work belong to no instruction.
            accesses.truncate(if segment.is_implicit { 0 } else { accesses.len() });
            return;
        };
        capture(warp, split, &visible.writes, &mut self.writes);
        let guard = visible.guard.and_then(|guard| {
            let values = self.reads.iter().find(|values| values.reg == guard.reg)?;
            let holds = |lane: usize| (values.lanes[lane] != 0) != guard.negated;
            Some(LaneMask(split.lanes).filter(holds).0)
        });
        let first = split.lanes.trailing_zeros() as usize;
        observer.instruction(&Event {
            time: if waits(segment) { watched.waiting_since[first] } else { watched.time },
            block,
            warp: warp.index,
            location: segment.end,
            depth: warp.frames[split.frame as usize].depth,
            active: LaneMask(split.lanes),
            enabled: LaneMask(if let Exit::Branch { .. } = segment.exit {
                self.taken
            } else {
                guard.unwrap_or(split.lanes)
            }),
            reads: &self.reads,
            writes: &self.writes,
            accesses,
            source_lanes: visible.shuffles.then_some(&watched.source_lanes),
            windows,
        });
        accesses.clear();
    }
}

#[inline]
fn waits(segment: &Segment) -> bool {
    segment.instructions > 0
        && matches!(&segment.exit, Exit::Action(action) if action.gives_results_late())
}

fn capture(
    warp: &Warp,
    split: Split,
    registers: &[(warpstep_uop::Reg, Place)],
    values: &mut Vec<Values>,
) {
    values.resize(registers.len(), Values { reg: warpstep_uop::Reg(0), lanes: [0; MAX_LANES] });
    for (&(reg, place), values) in registers.iter().zip(values) {
        values.reg = reg;
        warp.frames[split.frame as usize].peek_all(place, split.lanes, &mut values.lanes);
    }
}
