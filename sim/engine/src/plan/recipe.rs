//! What a step does, in a form that the native tier can compile.

use smallvec::SmallVec;
use warpstep_uop::{Op, Order, Special};

use super::code::Item;
use crate::lane::Operation;
use crate::rows::{Condition, Place};

#[derive(Clone, Debug, Default)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub struct Recipe {
    pub work: Work,
    /// With the guard's predicate last.
    pub src: SmallVec<[Place; 4]>,
    pub dst: SmallVec<[Place; 4]>,
}

#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub enum Work {
    Compute(Operation),
    Special(Special),
    /// A weak load, with the index of its site.
    Load(u32),
    #[default]
    Other,
}

impl Recipe {
    pub fn new(
        item: &Item,
        site: u32,
        src: &[Place],
        dst: &[Place],
        guard: Option<Condition>,
    ) -> Self {
        let work = match item.uop.op {
            Op::Special(special) => Work::Special(special),
            Op::Load(access) if access.order == Order::Weak => Work::Load(site),
            op if op.is_pure() => Work::Compute(item.operation()),
            _ => Work::Other,
        };
        let src = src.iter().copied().chain(guard.map(Condition::predicate)).collect();
        Self { work, src, dst: dst.into() }
    }
}
