//! Keeps from the race checker the loads that a compiler has moved out of their condition.
//!
//! A variable can always be read, so `first && flag` becomes a load of `flag` by every thread, and
//! then an `And`. Such a load is held back until that *gate*, and counts for the lanes that use it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpstep_engine::probe::{Act, Moment, Touch};
use warpstep_engine::{AccessKind, Location, MAX_LANES, Timing};
use warpstep_uop::{InstId, Module, Op, Operand, Order, Reg, Space, Type, Uop};

pub struct Hoisted {
    gates: FxHashMap<Location, Gate>,
    held: Vec<Held>,
}

/// A micro-op that passes a load's value on only if another source is `open`.
#[derive(Clone, Copy)]
struct Gate {
    inst: InstId,
    op: Op,
    source: usize,
    open: bool,
}

struct Held {
    gate: Gate,
    at: Moment,
    uop: Uop,
    memory: (Space, u64),
    address: u64,
    size: u32,
}

impl Hoisted {
    pub fn new(module: &Module) -> Self {
        let mut gates = FxHashMap::default();
        for (function, it) in module.functions.iter() {
            for uops in it.blocks.values().map(|block| &block.uops) {
                for (index, load) in uops.iter().enumerate().filter(|it| reads_variable(it.1)) {
                    let gate = gate(load, &uops[index + 1..]);
                    gates.extend(gate.map(|gate| (Location { function, inst: load.inst }, gate)));
                }
            }
        }
        Self { gates, held: Vec::new() }
    }

    /// Gives `tell` the loads whose gate this is. Says whether the act itself is held back.
    #[inline]
    pub fn holds(&mut self, at: &Moment, act: &Act, tell: impl FnMut(&Moment, &Act)) -> bool {
        if self.gates.is_empty() { false } else { self.see(at, act, tell) }
    }

    fn see(&mut self, at: &Moment, act: &Act, mut tell: impl FnMut(&Moment, &Act)) -> bool {
        match *act {
            Act::Touch(touch) if matches!(touch.uop.op, Op::Load(_)) => {
                let Some(&gate) = self.gates.get(&at.location) else { return false };
                let address = touch.addresses[at.lanes.0.trailing_zeros() as usize];
                let (uop, memory) = (touch.uop.clone(), (touch.space, touch.owner));
                self.held.push(Held { gate, at: *at, uop, memory, address, size: touch.size });
                return true;
            }
            Act::Execute(uop, values) => {
                let is_due = |it: &mut Held| (it.gate.inst, it.gate.op) == (uop.inst, uop.op);
                for mut held in self.held.extract_if(.., is_due) {
                    let Gate { source, open, .. } = held.gate;
                    held.at.lanes =
                        held.at.lanes.filter(|lane| (values(source, lane) != 0) == open);
                    held.tell(&mut tell);
                }
            }
            _ => {}
        }
        false
    }
}

impl Held {
    fn tell(&self, mut tell: impl FnMut(&Moment, &Act)) {
        let touch = Touch {
            uop: &self.uop,
            kind: AccessKind::Load,
            timing: Timing::Now,
            space: self.memory.0,
            owner: self.memory.1,
            size: self.size,
            addresses: &[self.address; MAX_LANES],
            changes_nothing: &|_| false,
        };
        if self.at.lanes.0 != 0 {
            tell(&self.at, &Act::Touch(&touch));
        }
    }
}

fn reads_variable(uop: &Uop) -> bool {
    let Op::Load(access) = uop.op else { return false };
    matches!((access.order, access.space), (Order::Weak, Space::Global | Space::Shared))
        && matches!(uop.src[0], Operand::Address(_))
        && (uop.guard, uop.dst.len()) == (None, 1)
}

/// The gate of a load, if the rest of its block uses the value in no other way.
fn gate(load: &Uop, rest: &[Uop]) -> Option<Gate> {
    let mut derived: SmallVec<[Reg; 4]> = load.dst.clone();
    let mut rest = rest.iter();
    while let Some(uop) = rest.next().filter(|uop| !uop.op.has_effect()) {
        let uses = |uop: &Uop| uop.reads().any(|reg| derived.contains(&reg));
        if !uses(uop) {
            continue;
        }
        let has = |index: usize| uop.src[index].reg().is_some_and(|reg| derived.contains(&reg));
        let (source, open) = match uop.op {
            _ if uop.guard.is_some() || !uop.op.is_pure() => return None,
            Op::And | Op::Or if uop.ty == Type::Pred && has(0) != has(1) => {
                (usize::from(has(0)), uop.op == Op::And)
            }
            Op::Select if !has(0) && has(1) != has(2) => (0, has(1)),
            _ => {
                derived.extend(uop.dst.iter().copied());
                continue;
            }
        };
        let gate = Gate { inst: uop.inst, op: uop.op, source, open };
        return (!rest.any(uses)).then_some(gate);
    }
    None
}
