//! The hot loop: runs one split's segments for as long as its lanes stay together.

use super::block::Block;
use super::frame::parts;
use super::recorder::Watch;
use super::report::Fault;
use super::splits::Split;
use super::turn::Runner;
use super::warp::{BUDGET, Budget, POLL_COST};
use crate::native::Tier;
use crate::plan::{Exit, Pc, Plan, Segment};
use crate::rows::{LANES, Page};
use crate::step::{Context, Lanes, Step, run_all};
use crate::{Arrival, LaneMask, StopKind};

/// Why a split stopped following jumps and uniform branches.
pub enum Stopped<'run> {
    Rejoined,
    Paused,
    /// Its budget ran out at the back edge that ends this segment.
    Spent(Pc),
    /// This segment's exit needs the scheduler. The mask is of the lanes that take a branch.
    At(&'run Segment, u64),
}

/// All that the loop changes, copied out so that it can stay in the host's registers.
struct Trail {
    split: Split,
    budget: Budget,
    /// The instructions so far, and how many there may be before a pause.
    executed: u64,
    allowed: u64,
}

impl Trail {
    /// `run` takes a segment and the instructions up to its end, and gives the lanes that take its
    /// branch, or the step that faulted.
    #[inline(always)]
    fn follow<'run>(
        &mut self,
        plan: &'run Plan,
        mut run: impl FnMut(&'run Segment, u64) -> Result<u64, &'run Step>,
    ) -> Result<Stopped<'run>, &'run Step> {
        let Self { split, budget, .. } = self;
        loop {
            if split.pc == split.rejoin {
                return Ok(Stopped::Rejoined);
            }
            let segment = plan.segment(split.pc);
            if self.executed >= self.allowed && segment.instructions > 0 {
                return Ok(Stopped::Paused);
            }
            self.executed += u64::from(segment.instructions);
            budget.ran |= split.lanes;
            if segment.polls > 0 {
                budget.spent = budget.spent.saturating_add(segment.polls.saturating_mul(POLL_COST));
                budget.polled = true;
            }

            let taken = run(segment, self.executed)?;
            let next = match segment.exit {
                Exit::Jump(target) => target,
                Exit::Branch { fallthrough, .. } if taken == 0 => fallthrough,
                Exit::Branch { taken: target, .. } if taken == split.lanes => target,
                _ => return Ok(Stopped::At(segment, taken)),
            };
            let from = std::mem::replace(&mut split.pc, next);
            if next <= from {
                budget.spent = budget.spent.saturating_add(1);
                if budget.spent >= BUDGET {
                    return Ok(Stopped::Spent(from));
                }
            }
        }
    }
}

impl<'run, O: Watch> Runner<'run, O> {
    /// Runs the top split of a warp.
    #[inline(always)]
    pub fn follow(&mut self, block: &mut Block, index: usize) -> Result<Stopped<'run>, Box<Fault>> {
        let (plan, start, warp) = (self.setup.plan, block.clock, &mut block.warps[index]);
        let split = *warp.splits.top();
        self.tell_running(warp.index, split.frame, start);
        let allowed = self.pause_at.saturating_sub(self.counts.warp_instructions);
        let mut trail = Trail { split, budget: warp.budget, executed: 0, allowed };
        let stopped = if O::ACTIVE {
            self.follow_observed(block, index, &mut trail)
        } else if parts(split.lanes).count() == 1 {
            let part = split.lanes.trailing_zeros() as usize / LANES;
            let Self { context, pool, tier, .. } = self;
            let mut lanes = block.lanes(index, part, context, pool);
            trail.follow(
                plan,
                #[inline(always)]
                |segment, executed| {
                    lanes.clock = start + executed;
                    Ok(u64::from(run_steps(tier, &mut lanes, segment)?) << (part * LANES))
                },
            )
        } else {
            self.follow_both_parts(block, index, &mut trail)
        };
        // A segment is counted in advance, but a fault keeps the rest of it from running.
        let fault = stopped.as_ref().err().map(|step| plan.site_locations[step.extra as usize]);
        let executed = trail.executed - fault.map_or(0, |(_, later)| later.into());
        self.counts.warp_instructions += executed;
        self.counts.thread_instructions += executed * u64::from(split.lanes.count_ones());
        block.clock = start + executed;
        let warp = &mut block.warps[index];
        (warp.splits.top().pc, warp.budget) = (trail.split.pc, trail.budget);
        stopped.map_err(|step| self.access_fault(index, step))
    }

    /// The halves of a wide warp run each segment one after the other.
    fn follow_both_parts(
        &mut self,
        block: &mut Block,
        index: usize,
        trail: &mut Trail,
    ) -> Result<Stopped<'run>, &'run Step> {
        let (start, warp) = (block.clock, &mut block.warps[index]);
        let frame = &mut warp.frames[trail.split.frame as usize];
        let (stack_top, warp_mask) = (frame.stack_top, trail.split.lanes);
        let ([registers, mut other], [local, other_local]) =
            (frame.both_parts(warp_mask, &mut self.pool), &mut warp.local);
        let (shared, context, mut other_local) =
            (block.shared.storage.cells(), &mut self.context, other_local);
        let mut lanes = Lanes {
            registers,
            shared,
            local,
            stack_top,
            warp: warp.index,
            part: 0,
            warp_mask,
            clock: start,
            context,
        };
        trail.follow(
            self.setup.plan,
            #[inline(always)]
            |segment, executed| {
                lanes.clock = start + executed;
                let mut taken = 0;
                for part in 0..2 {
                    lanes.part = part;
                    taken |= u64::from(run_steps(&mut self.tier, &mut lanes, segment)?)
                        << (part * LANES as u32);
                    lanes.registers.swap_frames(&mut other);
                    std::mem::swap(&mut lanes.local, &mut other_local);
                }
                Ok(taken)
            },
        )
    }

    /// Goes an instruction at a time, and asks the observer about each.
    fn follow_observed(
        &mut self,
        block: &mut Block,
        index: usize,
        trail: &mut Trail,
    ) -> Result<Stopped<'run>, &'run Step> {
        let (plan, start, Split { lanes, frame, .. }) = (self.setup.plan, block.clock, trail.split);
        let frame = &block.warps[index].frames[frame as usize];
        let (depth, caller) = (frame.depth, frame.caller.map(|(_, pc)| plan.segment(pc).end));
        let allowed = std::mem::take(&mut trail.allowed);
        loop {
            let stopped = trail.follow(plan, |segment, executed| {
                block.clock = start + executed;
                self.run_observed(block, index, segment)
            })?;
            let Stopped::Paused = stopped else { return Ok(stopped) };
            let (pc, warp) = (trail.split.pc, &mut block.warps[index]);
            let (time, segment) =
                (self.counts.warp_instructions + trail.executed, plan.segment(pc));
            let (location, lanes) = (segment.start, LaneMask(lanes));
            let next =
                Arrival { time, block: block.id, warp: warp.index, location, lanes, depth, caller };
            if trail.executed >= allowed
                || !self.recorder.admit(self.watch.observer(), &next, warp, (pc, segment))
            {
                self.recorder.next = Some(next);
                return Ok(stopped);
            }
            trail.allowed = trail.executed + 1;
        }
    }

    /// Runs a segment for each part of the top split, and shows it to the observer.
    #[inline(always)]
    fn run_observed(
        &mut self,
        block: &mut Block,
        index: usize,
        segment: &'run Segment,
    ) -> Result<u64, &'run Step> {
        let split = *block.warps[index].splits.top();
        self.context.records = block.warps[index].watched().is_shown;
        if self.context.records {
            self.recorder.capture_reads(&block.warps[index], segment, split);
        }
        let mut taken = 0;
        for (part, _) in parts(split.lanes) {
            let mut lanes = self.lanes(block, index, part);
            run_all(&mut lanes, &segment.steps)?;
            taken |= u64::from(taking_lanes(&lanes, segment)) << (part * LANES);
        }
        self.recorder.taken = taken;
        // An action that may wait is shown when it is done.
        if !matches!(segment.exit, Exit::Action(_)) {
            self.show(block.id, &mut block.warps[index], segment, split);
        }
        Ok(taken)
    }

    /// One part of a warp's top split, as steps see it.
    #[inline(always)]
    pub fn lanes<'a>(
        &'a mut self,
        block: &'a mut Block,
        index: usize,
        part: usize,
    ) -> Lanes<'a, 'run> {
        block.lanes(index, part, &mut self.context, &mut self.pool)
    }

    #[cold]
    pub fn access_fault(&mut self, warp: usize, step: &Step) -> Box<Fault> {
        let fault = self.context.fault.take().expect("a step that faults says why");
        let (location, _) = self.setup.plan.site_locations[step.extra as usize];
        let kind = StopKind::Fault(fault.kind);
        Box::new(Fault { kind, message: fault.message, warp, lane: fault.lane, location })
    }
}

impl Block {
    #[inline(always)]
    fn lanes<'a, 'run>(
        &'a mut self,
        index: usize,
        part: usize,
        context: &'a mut Context<'run>,
        pool: &'a mut [Page],
    ) -> Lanes<'a, 'run> {
        let warp = &mut self.warps[index];
        let split = *warp.splits.top();
        let frame = &mut warp.frames[split.frame as usize];
        let mask = (split.lanes >> (part * LANES)) as u32;
        Lanes {
            stack_top: frame.stack_top,
            registers: frame.registers(part, mask, pool),
            shared: self.shared.storage.cells(),
            local: &mut warp.local[part],
            warp: warp.index,
            part: part as u32,
            warp_mask: split.lanes,
            clock: self.clock,
            context,
        }
    }
}

/// Gives the lanes that take the segment's branch, or the step that faulted.
#[inline(always)]
fn run_steps<'run>(
    tier: &mut Tier<'run>,
    lanes: &mut Lanes<'_, 'run>,
    segment: &'run Segment,
) -> Result<u32, &'run Step> {
    tier.run(lanes, segment)?;
    Ok(taking_lanes(lanes, segment))
}

#[inline(always)]
fn taking_lanes(lanes: &Lanes, segment: &Segment) -> u32 {
    match segment.exit {
        Exit::Branch { condition, .. } => lanes.registers.lanes_where(condition),
        _ => 0,
    }
}
