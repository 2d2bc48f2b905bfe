//! The intrinsics of every target that are not arithmetic, and the C library.

use smallvec::smallvec;
use warpstep_ssa::{Math, Parts};
use warpstep_uop::{Op, Operand, RuntimeOp, Service, Space, Special, Terminator, Type as Ty};

use super::{Found, bits, result, special};
use crate::lower::{Call, Context, Int, Lowered, Pointer, Refusal, Val, WEAK};
use crate::syntax::Binary;
use crate::types::Type;

pub fn lower(cx: &mut Context, name: &str, call: Call) -> Found {
    let pointer = |cx: &Context, index: usize| {
        let argument = call.arguments.get(index).ok_or(Refusal::Mismatch)?;
        cx.pointer(argument, call.attributes[index].align.unwrap_or(1))
    };
    let parts = match name {
        "lifetime.start"
        | "lifetime.end"
        | "assume"
        | "donothing"
        | "sideeffect"
        | "prefetch"
        | "invariant.start"
        | "invariant.end"
        | "var.annotation"
        | "fake.use"
        | "pseudoprobe"
        | "experimental.noalias.scope.decl"
        | "experimental.convergence.entry"
        | "experimental.convergence.anchor"
        | "experimental.convergence.loop" => {
            cx.effect(Op::Nop, &[]);
            smallvec![Operand::Imm(0); cx.shape(call.result)?.count()]
        }
        "expect"
        | "expect.with.probability"
        | "ssa.copy"
        | "launder.invariant.group"
        | "strip.invariant.group"
        | "ptr.annotation"
        | "annotation"
        | "arithmetic.fence"
        | "canonicalize" => call.first::<1>()?[0].parts.clone(),
        "is.constant" => smallvec![Operand::Imm(0)],
        "objectsize" => {
            let [_, wants_least] = call.first()?;
            let unknown = if wants_least.only()? == Operand::Imm(0) { u128::MAX } else { 0 };
            result(cx, call, Int::constant(128, unknown))?
        }
        "ptrmask" => cx.map_ints(call.arguments, |cx, [a, mask]| {
            let mask = cx.resize(mask, a.bits, true);
            cx.binary(Binary::And, a, mask)
        })?,
        "trap" | "debugtrap" | "ubsantrap" => {
            cx.builder.terminate(Terminator::Trap("it called `llvm.trap`"));
            Parts::new()
        }
        "readcyclecounter" | "readsteadycounter" => {
            let clock = special(cx, Special::Clock);
            result(cx, call, clock)?
        }
        "memcpy" | "memcpy.inline" | "memmove" => {
            let [_, _, bytes] = cx.ints(call.first::<3>()?)?;
            cx.copy(pointer(cx, 0)?, pointer(cx, 1)?, bytes, name == "memmove");
            cx.effect(Op::Nop, &[])
        }
        "memset" | "memset.inline" => {
            let [_, byte, bytes] = cx.ints(call.first::<3>()?)?;
            cx.fill(pointer(cx, 0)?, byte, bytes);
            cx.effect(Op::Nop, &[])
        }
        "load.relative" => {
            let [table, offset] = cx.ints(call.arguments)?;
            let mut known = cx.unit.relative_tables.iter();
            if !known.any(|&id| cx.variable(id).address.low == table.low) {
                return Ok(None);
            }
            let offset = cx.resize(offset, 64, true);
            let offset = cx.by(Binary::Shl, offset, 1);
            let address = cx.binary(Binary::Add, table, offset);
            cx.load(Pointer { address, align: 8, ..pointer(cx, 0)? }, call.result, WEAK)?
        }
        "stacksave" => {
            let top = cx.grow_stack(Operand::Imm(0), 1)?;
            cx.address_as(top, call.result)?.parts()
        }
        "stackrestore" => cx.shrink_stack(pointer(cx, 0)?),
        "masked.load" | "masked.gather" => masked(cx, call, false)?,
        "masked.store" | "masked.scatter" => masked(cx, call, true)?,
        _ => {
            let reduction = name.trim_start_matches("experimental.").strip_prefix("vector.reduce.");
            return reduction.map_or(Ok(None), |name| reduce(cx, name, call));
        }
    };
    Ok(Some(parts))
}

/// Combines a vector's elements in order, after the first argument if there are two.
fn reduce(cx: &mut Context, name: &str, call: Call) -> Found {
    let mut elements = call.arguments.iter().flat_map(Val::elements);
    let mut total = elements.next().ok_or(Refusal::Mismatch)?;
    for element in elements {
        let pair = [total.clone(), element];
        total.parts = match (Binary::parse(name), Math::named(name)) {
            (Some(op), _) if total.ty.is_float() => cx.float_binary(op, &pair)?,
            (Some(op), _) => cx.map_ints(&pair, |cx, [a, b]| cx.binary(op, a, b))?,
            (_, Some(math)) => cx.math(math, &pair)?,
            _ => match bits::lower(cx, name, Call { arguments: &pair, ..call })? {
                Some(parts) => parts,
                None => return Ok(None),
            },
        };
    }
    Ok(Some(total.parts))
}

/// An access for each element whose bit of the mask is set. Newer releases have no argument for
/// the alignment.
fn masked(cx: &mut Context, call: Call, stores: bool) -> Lowered<Parts> {
    let (pointers, align, mask, vector) = match (stores, call.arguments) {
        (true, [vector, pointers, align @ .., mask])
        | (false, [pointers, align @ .., mask, vector]) => (pointers, align.first(), mask, vector),
        _ => return Err(Refusal::Mismatch),
    };
    let written = align.map(|align| cx.int(align)).transpose()?.and_then(Int::known);
    let align = written.map(|it| it as u64).or(call.attributes[usize::from(stores)].align);
    let align = align.filter(|it| it.is_power_of_two()).unwrap_or(1);
    let stride =
        if pointers.ty.lanes().is_some() { 0 } else { cx.unit.machine.offset(&vector.ty, 1) };
    let mut offsets = (0..).map(|index: u64| index.wrapping_mul(stride));
    cx.map(&[pointers.clone(), mask.clone(), vector.clone()], |cx, scalars| {
        let at = cx.pointer(&scalars[0], align)?.plus(offsets.next().unwrap_or(0));
        let (guard, value) = (cx.builder.guard_of(scalars[1].only()?), &scalars[2]);
        cx.builder.set_guard(Some(guard));
        let parts = if stores { cx.store(at, value, WEAK) } else { cx.load(at, &value.ty, WEAK) }?;
        cx.builder.set_guard(None);
        if stores {
            Ok(parts)
        } else {
            cx.choose(guard.reg.into(), &Val { parts, ..value.clone() }, value)
        }
    })
}

/// What the driver provides of the C library.
pub fn runtime(cx: &mut Context, name: &str, call: Call) -> Found {
    let service = |op| Op::Service(Service::Runtime(op));
    let parts = match name {
        "vprintf" => super::direct(cx, service(RuntimeOp::Print), Ty::U32, call)?,
        "printf" => print(cx, call)?,
        "malloc" => super::direct(cx, service(RuntimeOp::Allocate), Ty::U64, call)?,
        "__to_global" | "__to_local" | "__to_private" => {
            let space = match name {
                "__to_global" => Space::Global,
                "__to_local" => Space::Shared,
                _ => Space::Local,
            };
            let is_there = super::direct(cx, Op::InSpace(space), Ty::U64, call)?[0];
            let [pointer] = call.first()?;
            let moved = cx.change_space(pointer, call.result)?;
            let null = cx.change_space(
                &Val { parts: smallvec![Operand::Imm(0)], ..pointer.clone() },
                call.result,
            )?;
            cx.select(is_there, moved, null).parts()
        }
        "free" => cx.effect(service(RuntimeOp::Free), &call.operands()?),
        "__assertfail" | "__assert_fail" => {
            let sources = Call { arguments: call.first::<4>()?, ..call }.operands()?;
            cx.effect(service(RuntimeOp::FailAssertion), &sources)
        }
        _ => return Ok(None),
    };
    Ok(Some(parts))
}

/// Lays the values out in memory, as `vprintf` takes them.
fn print(cx: &mut Context, call: Call) -> Lowered<Parts> {
    let (format, values) = call.arguments.split_first().ok_or(Refusal::Mismatch)?;
    let room = Type::Array(values.len() as u64 + 1, Type::Integer(64).into());
    let buffer =
        cx.own("printf_arguments", Space::Local, &room, Some(8)).map(|id| cx.variable(id))?;
    let mut end = 0u64;
    for value in values {
        let value = match value.ty {
            Type::Pointer(..) => {
                let address = cx.generic(cx.pointer(value, 1)?);
                Val { ty: Type::Integer(64), parts: smallvec![address] }
            }
            Type::Integer(..=64) | Type::Float(_) => value.clone(),
            _ => return crate::lower::unsupported(format!("printing {}", value.ty)),
        };
        let size = cx.unit.machine.layout(&value.ty).size;
        end = end.next_multiple_of(size) + size;
        cx.store(buffer.plus(end - size), &value, WEAK)?;
    }
    let places: [Pointer; 2] = [cx.pointer(format, 1)?, buffer];
    let sources = places.map(|it| cx.generic(it));
    Ok(smallvec![cx.op(Op::Service(Service::Runtime(RuntimeOp::Print)), Ty::U32, &sources)])
}
