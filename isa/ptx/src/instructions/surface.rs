//! `suld`, `sust` and `sured`.

use warpstep_uop::{AtomicOp, Geometry, ImageKind, ImageOp, Outside, Width};

use super::Inst;
use super::image::{GEOMETRIES, place, serve};
use crate::lower::{Context, Fit, Outcome, Value, Values, imm, invalid};
use crate::syntax::{Operand, OperandKind};
use crate::types::Ty::{self, B8, B16, B32, B64, S32, S64, U32, U64};

const OUTSIDE: &[(&str, Outside)] =
    &[(".trap", Outside::Fault), (".clamp", Outside::Clamp), (".zero", Outside::Zero)];

/// Whether x counts bytes, rather than samples.
const UNITS: &[(&str, bool)] = &[(".b", true), (".p", false)];

pub fn suld(cx: &mut Context, inst: &mut Inst) -> Outcome {
    inst.require(&[".b"])?;
    inst.any(&[".ca", ".cg", ".cs", ".cv"]);
    let (geometry, outside) = (inst.required(GEOMETRIES)?, inst.required(OUTSIDE)?);
    let (ty, lanes) = vector_type(inst, &[B8, B16, B32, B64])?;
    let [d, a] = inst.operands()?;
    let (registers, sources) =
        (cx.vector_destination(d, ty, lanes, Fit::Wider)?, at(cx, a, geometry)?);
    let values = serve(cx, ImageOp::Load(geometry, outside, ty.width(), lanes as u8), &sources);
    let from = ty.width().max(Width::B32).unsigned();
    for (reg, value) in registers.into_iter().zip(values) {
        cx.set(reg, Value::resized(value, from, cx.builder.width(reg)));
    }
    Ok(())
}

pub fn sust(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let in_bytes = inst.required(UNITS)?;
    inst.any(&[".wb", ".cg", ".cs", ".wt"]);
    let (geometry, outside) = (inst.required(GEOMETRIES)?, inst.required(OUTSIDE)?);
    let (ty, lanes) = vector_type(inst, if in_bytes { &[B8, B16, B32, B64] } else { &[B32] })?;
    let [a, c] = inst.operands()?;
    let mut sources = at(cx, a, geometry)?;
    for value in cx.vector(c, ty, lanes, Fit::Wider)? {
        sources.push(cx.compute(Value::resized(value, ty.lane(), ty.width().max(Width::B32))));
    }
    if in_bytes {
        serve(cx, ImageOp::Store(geometry, outside, ty.width()), &sources);
    } else {
        sources.resize(9, imm(0));
        serve(cx, ImageOp::StoreTexel(geometry, outside), &sources);
    }
    Ok(())
}

pub fn sured(cx: &mut Context, inst: &mut Inst) -> Outcome {
    use AtomicOp::{Add, And, Max, Min, Or};
    let in_bytes = inst.required(UNITS)?;
    let op =
        inst.required(&[(".add", Add), (".min", Min), (".max", Max), (".and", And), (".or", Or)])?;
    let (geometry, outside) = (inst.required(&GEOMETRIES[..3])?, inst.required(OUTSIDE)?);
    let ty = inst.ty(match (op, in_bytes) {
        (Add, true) => &[U32, U64, S32],
        (Min | Max, true) => &[U32, U64, S32, S64],
        (Min | Max, false) => &[B32, B64],
        _ => &[B32],
    })?;
    let [a, c] = inst.operands()?;
    let mut sources = at(cx, a, geometry)?;
    sources.extend(cx.vector(c, ty, 1, Fit::Exact)?);
    let op = match in_bytes {
        true => ImageOp::Reduce(geometry, outside, op, ty.lane()),
        false => ImageOp::ReduceElement(geometry, outside, op, ty.width()),
    };
    serve(cx, op, &sources);
    Ok(())
}

fn vector_type(inst: &mut Inst, allowed: &[Ty]) -> Outcome<(Ty, u32)> {
    let (lanes, ty) = (inst.choice(&[(".v2", 2), (".v4", 4)]).unwrap_or(1), inst.ty(allowed)?);
    if lanes * ty.bits() > 128 {
        Err(inst.error("is wider than 128 bits"))
    } else {
        Ok((ty, lanes))
    }
}

fn at(cx: &mut Context, operand: &Operand, geometry: Geometry) -> Outcome<Values> {
    if let OperandKind::Coordinates(parts) = &operand.kind
        && let [surface, coordinates] = &parts[..]
    {
        return place(cx, [surface, coordinates], ImageKind::Surface, geometry, S32);
    }
    Err(invalid(operand.span, "expected `[surface, coordinates]`"))
}
