//! Instructions that bear only on caches, timing and profiling.

use std::ops::RangeInclusive;

use warpstep_uop::{Op, Type};

use super::Inst;
use crate::lower::{Context, Outcome, imm};
use crate::types::Ty::{B64, U32};

const PRIORITIES: &[&str] =
    &[".L2::evict_last", ".L2::evict_normal", ".L2::evict_first", ".L2::evict_unchanged"];

/// Checks an instruction's operands, and lowers it to nothing.
pub fn ignore(cx: &mut Context, inst: &Inst, operands: RangeInclusive<usize>) -> Outcome {
    inst.operands_in(operands)?.iter().try_for_each(|operand| cx.mention(operand))?;
    cx.effect(Op::Nop, &[]);
    Ok(())
}

pub fn prefetch(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.any(&[".global", ".local", ".const", ".param"]);
    inst.flag(".valid_addr");
    if !inst.any(PRIORITIES) {
        inst.require(&[".L1", ".L1::32B", ".L2", ".tensormap"])?;
    }
    ignore(cx, inst, 1..=1)
}

pub fn applypriority(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.flag(".global");
    inst.require(&[".L2::evict_normal"])?;
    ignore(cx, inst, 2..=2)
}

/// Leaves the memory as it is, which is one of the things that it may hold afterwards.
pub fn discard(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.flag(".global");
    inst.require(&[".L2"])?;
    ignore(cx, inst, 2..=2)
}

/// A policy is opaque, and every one is 0 here.
pub fn createpolicy(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let ty = inst.ty(&[B64])?;
    inst.require(&[".range", ".fractional", ".cvt"])?;
    inst.any(&[".global", ".fabric", ".L2"]);
    // The primary priority, and the secondary.
    _ = inst.any(PRIORITIES) && inst.any(PRIORITIES);
    let operands = inst.operands_in(1..=5)?;
    let d = cx.destination(&operands[0], ty)?;
    operands[1..].iter().try_for_each(|operand| cx.mention(operand))?;
    cx.write(d, Op::Mov, Type::U64, &[imm(0)]);
    Ok(())
}

pub fn nanosleep(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.ty(&[U32])?;
    ignore(cx, inst, 1..=1)
}

pub fn pmevent(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.flag(".mask");
    ignore(cx, inst, 1..=1)
}

/// A grid starts only when the one before it has ended.
pub fn griddepcontrol(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.require(&[".launch_dependents", ".wait"])?;
    ignore(cx, inst, 0..=0)
}

pub fn setmaxnreg(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.ty(&[U32])?;
    inst.require(&[".inc", ".dec"])?;
    inst.require(&[".sync"])?;
    inst.require(&[".aligned"])?;
    ignore(cx, inst, 1..=1)
}
