//! Turns one-lane definitions into steps.

use std::marker::PhantomData;

use super::{Flow, Lanes, Step};
use crate::LaneMask;
use crate::lane::{Compile, Sources, Value};
use crate::rows::{LANES, row};
use crate::simd::{Handler, Kernel, Level, stateless};

/// Compiles definitions to handlers for the level `L`.
pub struct Vectorise<L>(PhantomData<L>);

impl<L: Level> Compile for Vectorise<L> {
    type Output = Handler;
    const HAS_FMA: bool = L::HAS_FMA;

    fn op<S: Sources, R: Value, F: Fn(S) -> R + Copy + 'static>(_: F) -> Handler {
        L::handler::<AllLanes<S, F>>()
    }

    fn scalar<S: Sources, R: Value, F: Fn(S) -> R + Copy + 'static>(_: F) -> Handler {
        L::handler::<ActiveLanes<S, F>>()
    }

    fn bitwise<F: Fn(u32, u32, u32) -> u32 + Copy + 'static>(_: F) -> Handler {
        L::handler::<Bitwise<F>>()
    }
}

struct AllLanes<S, F>(PhantomData<(S, F)>);

impl<S: Sources, R: Value, F: Fn(S) -> R + Copy + 'static> Kernel for AllLanes<S, F> {
    #[inline(always)]
    fn run<L: Level>(lanes: &mut Lanes, step: &Step) -> Flow {
        let sources = S::read::<L>(&lanes.registers, &step.src);
        let results = row(
            #[inline(always)]
            |lane| stateless::<F>()(S::lane(&sources, lane)).encode_for_row(),
        );
        R::write::<L>(&mut lanes.registers, step.dst, results);
        Ok(())
    }
}

struct ActiveLanes<S, F>(PhantomData<(S, F)>);

impl<S: Sources, R: Value, F: Fn(S) -> R + Copy + 'static> Kernel for ActiveLanes<S, F> {
    #[inline(always)]
    fn run<L: Level>(lanes: &mut Lanes, step: &Step) -> Flow {
        let sources = S::read::<L>(&lanes.registers, &step.src);
        let mut results = [R::Cell::default(); LANES];
        for lane in LaneMask(lanes.registers.mask.into()).lanes() {
            results[lane] = stateless::<F>()(S::lane(&sources, lane)).encode();
        }
        R::write::<L>(&mut lanes.registers, step.dst, results);
        Ok(())
    }
}

/// Reads three sources, so the plan repeats the first in place of those that are missing.
struct Bitwise<F>(PhantomData<F>);

impl<F: Fn(u32, u32, u32) -> u32 + Copy + 'static> Kernel for Bitwise<F> {
    #[inline(always)]
    fn run<L: Level>(lanes: &mut Lanes, step: &Step) -> Flow {
        let source = |index: usize| lanes.registers.read_bits(step.src[index]);
        let bits = stateless::<F>()(source(0), source(1), source(2));
        lanes.registers.write_bits(step.dst, bits);
        Ok(())
    }
}
