//! The types that each operation and constant can have.

use rustc_hash::FxHashSet;
use warpstep_uop::Order;

use crate::syntax::{Access, Attributes, Cast, Opcode, Operand, Operation, Update, Value};
use crate::types::{Signature, Type};

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

pub fn operation(operation: &Operation) -> Check {
    let Operation { opcode, ty, operands, .. } = operation;
    let types: Vec<&Type> = operands.iter().map(|operand| &operand.ty).collect();
    match (opcode, &types[..]) {
        (Opcode::Binary(op), [a, b]) if op.word().starts_with('f') => {
            pair(op.word(), a, b, a.is_float(), "floats")?;
        }
        (Opcode::Binary(op), [a, b]) => pair(op.word(), a, b, a.is_integer(), "integers")?,
        (Opcode::Negate, [a]) => pair("fneg", a, a, a.is_float(), "a float")?,
        (Opcode::CompareFloats(_), [a, b]) => pair("fcmp", a, b, a.is_float(), "floats")?,
        (Opcode::CompareIntegers { .. }, [a, b]) => {
            pair("icmp", a, b, a.is_integer() || a.space().is_some(), "integers or pointers")?;
        }
        (Opcode::Cast(op), [from]) => {
            require!(casts(*op, from, ty), "`{}` cannot make {ty} from {from}", op.word());
        }
        (Opcode::Select, [condition, a, b]) => {
            require!(a == b, "the values of `select` differ in type: {a} and {b}");
            let fits = **condition == Type::BOOL || **condition == a.with_scalar(Type::BOOL);
            require!(fits, "the condition of a `select` of {a} cannot be {condition}");
        }
        (Opcode::ExtractElement, [vector, index]) => element(vector, vector.scalar(), index)?,
        (Opcode::InsertElement, [vector, value, index]) => element(vector, value, index)?,
        (Opcode::ShuffleVector, [a, b, _]) => {
            pair("shufflevector", a, b, a.lanes().is_some(), "vectors")?;
            mask(&operands[2], 2 * u128::from(a.lanes().unwrap_or(0)))?;
        }
        (Opcode::ExtractValue(path) | Opcode::InsertValue(path), [whole, rest @ ..]) => {
            let part =
                whole.at_path(path).ok_or_else(|| format!("{whole} has no member {path:?}"))?;
            if let [value] = rest {
                require!(*value == part, "that member of {whole} is {part}, not {value}");
            }
        }
        (Opcode::Offset(source), [base, indices @ ..]) => offset(source, base, indices, ty)?,
        (Opcode::Call { signature, attributes }, _) => {
            arguments(signature, operation)?;
            types.iter().zip(attributes).try_for_each(|(ty, attributes)| passed(ty, attributes))?;
        }
        (Opcode::Branch, [condition]) => {
            require!(**condition == Type::BOOL, "the branch condition is {condition}, not i1");
        }
        (Opcode::Switch, _) => switch(operands)?,
        _ => memory(opcode, ty, &types)?,
    }
    Ok(())
}

fn pair(word: &str, a: &Type, b: &Type, fits: bool, wanted: &str) -> Check {
    require!(a == b, "the operands of `{word}` differ in type: {a} and {b}");
    require!(fits, "`{word}` takes {wanted}, not {a}");
    Ok(())
}

fn casts(op: Cast, from: &Type, to: &Type) -> bool {
    let (integers, floats) =
        (from.is_integer() && to.is_integer(), from.is_float() && to.is_float());
    let pointers = from.space().zip(to.space());
    let fits = match op {
        Cast::Bits if pointers.is_none() => {
            return from.bits().is_some() && from.bits() == to.bits();
        }
        Cast::Bits => from.space() == to.space(),
        Cast::Trunc => integers && from.bits() > to.bits(),
        Cast::ZExt | Cast::SExt => integers && from.bits() < to.bits(),
        Cast::FpTrunc => floats && from.bits() > to.bits(),
        Cast::FpExt => floats && from.bits() < to.bits(),
        Cast::FpToUi | Cast::FpToSi => from.is_float() && to.is_integer(),
        Cast::UiToFp | Cast::SiToFp => from.is_integer() && to.is_float(),
        Cast::PtrToInt | Cast::PtrToAddr => from.space().is_some() && to.is_integer(),
        Cast::IntToPtr => from.is_integer() && to.space().is_some(),
        Cast::AddrSpace => pointers.is_some_and(|(from, to)| from != to),
    };
    fits && from.lanes() == to.lanes()
}

fn element(vector: &Type, value: &Type, index: &Type) -> Check {
    require!(vector.lanes().is_some(), "{vector} is not a vector");
    require!(vector.scalar() == value, "{value} is not an element of {vector}");
    require!(matches!(index, Type::Integer(_)), "the index is {index}, not an integer");
    Ok(())
}

fn mask(mask: &Operand, elements: u128) -> Check {
    let ty = &mask.ty;
    let is_words = ty.lanes().is_some() && *ty.scalar() == Type::Integer(32);
    require!(is_words, "the mask is {ty}, not a vector of i32");
    let picks =
        if let Value::Aggregate(picks) = &mask.value { picks } else { std::slice::from_ref(mask) };
    let is_valid = |pick: &Operand| {
        matches!(pick.value, Value::Undefined | Value::Missing)
            || pick.integer().is_some_and(|index| index < elements)
    };
    require!(picks.iter().all(is_valid), "the mask must hold constants below {elements}");
    Ok(())
}

fn offset(source: &Type, base: &Type, indices: &[&Type], result: &Type) -> Check {
    require!(base.space().is_some(), "`getelementptr` takes a pointer, not {base}");
    require!(indices.is_empty() || source.summary().is_sized, "{source} has no size");
    require!(*result != Type::Unknown, "the indices do not lead to a member of {source}");
    for index in indices {
        require!(index.is_integer(), "an index is {index}, not an integer");
        let fits = index.lanes().is_none() || index.lanes() == result.lanes();
        require!(fits, "the index {index} has another length than {result}");
    }
    Ok(())
}

fn switch(operands: &[Operand]) -> Check {
    let ty = &operands[0].ty;
    let &Type::Integer(bits) = ty else {
        return Err(format!("`switch` takes an integer, not {ty}"));
    };
    let mut seen = FxHashSet::default();
    for case in &operands[1..] {
        require!(case.ty == *ty, "a case is {}, but the value is {ty}", case.ty);
        let value = case.integer().ok_or("a case must be an integer constant")?;
        let is_new = seen.insert(value << 128u32.saturating_sub(bits));
        require!(is_new, "the case {} comes twice", value as i128);
    }
    Ok(())
}

fn memory(opcode: &Opcode, result: &Type, types: &[&Type]) -> Check {
    let access = |pointer: &Type, value: &Type, access: &Access, barred: &[Order]| {
        require!(matches!(pointer, Type::Pointer(..)), "the address is {pointer}, not a pointer");
        require!(value.summary().is_sized, "{value} has no size");
        require!(!barred.contains(&access.order), "this access cannot have that ordering");
        let is_whole = value.space().is_some()
            || value.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
        require!(access.order == Order::Weak || is_whole, "{value} cannot be accessed atomically");
        Ok(())
    };
    match (opcode, types) {
        (Opcode::Alloca { element, .. }, _) => {
            require!(element.summary().is_sized, "{element} has no size");
            if let [count] = types {
                require!(matches!(count, Type::Integer(_)), "the count is {count}, not an integer");
            }
        }
        (Opcode::Load(how), [pointer]) => {
            access(pointer, result, how, &[Order::Release, Order::AcquireRelease])?;
        }
        (Opcode::Store(how), [value, pointer]) => {
            access(pointer, value, how, &[Order::Acquire, Order::AcquireRelease])?;
        }
        (Opcode::CompareExchange(how), [pointer, a, b]) => {
            let fits = matches!(a, Type::Integer(_) | Type::Pointer(..));
            pair("cmpxchg", a, b, fits, "integers or pointers")?;
            access(pointer, a, how, &[])?;
        }
        (Opcode::Update(update, how), [pointer, value]) => {
            let fits = match update.word() {
                word if word.starts_with('f') => value.is_float(),
                _ => matches!(value, Type::Integer(_)) || *update == Update::Exchange,
            };
            require!(fits, "`atomicrmw {}` does not take {value}", update.word());
            access(pointer, value, how, &[])?;
        }
        (Opcode::Fence(how), _) => {
            require!(how.order != Order::Relaxed, "a fence must acquire or release");
        }
        _ => {}
    }
    Ok(())
}

pub fn arguments(signature: &Signature, call: &Operation) -> Check {
    let (wanted, given) = (signature.params.len(), call.operands.len() - 1);
    let fits = given == wanted || given > wanted && signature.is_variadic;
    require!(fits, "the number of arguments is {given}, but should be {wanted}");
    for (index, (param, Operand { ty, .. })) in
        signature.params.iter().zip(&call.operands).enumerate()
    {
        require!(ty == param, "argument {} is {ty}, but the parameter is {param}", index + 1);
    }
    Ok(())
}

pub fn passed(ty: &Type, attributes: &Attributes) -> Check {
    if let Some(target) = attributes.by_value.as_ref().or(attributes.by_reference.as_ref()) {
        require!(matches!(ty, Type::Pointer(..)), "`byval` and `byref` take a pointer, not {ty}");
        require!(target.summary().is_sized, "{target} has no size");
    }
    Ok(())
}

pub fn returned(operation: &Operation, result: &Type) -> Check {
    if let Opcode::Return = operation.opcode {
        let given = operation.operands.first().map_or(&Type::Void, |value| &value.ty);
        require!(given == result, "this returns {given}, but the function returns {result}");
    }
    Ok(())
}

pub fn constant(ty: &Type, value: &Value) -> Check {
    let (fits, what) = match value {
        Value::Integer(_) => (matches!(ty, Type::Integer(_)), "an integer"),
        Value::Decimal(_) | Value::FloatBits(_) => (matches!(ty, Type::Float(_)), "a float"),
        Value::Null | Value::Global(_) => (matches!(ty, Type::Pointer(..)), "a pointer"),
        Value::Inert => (matches!(ty, Type::Unsized(_)), "a token"),
        Value::Splat(element) => (ty.lanes().is_some() && element.ty == *ty.scalar(), "this splat"),
        Value::Bytes(bytes) => {
            let actual = Type::Array(bytes.len() as u64, Type::Integer(8).into());
            require!(actual == *ty, "this string is {actual}, not {ty}");
            return Ok(());
        }
        Value::Expression(operation) => {
            require!(operation.ty == *ty, "this expression is {}, not {ty}", operation.ty);
            return Ok(());
        }
        Value::Aggregate(members) => {
            let count = members.len() as u64;
            require!(ty.members() == Some(count), "{ty} does not have {count} members");
            for (index, Operand { ty: given, .. }) in (0..).zip(members) {
                require!(ty.member(index) == Some(given), "member {index} of {ty} is not {given}");
            }
            return Ok(());
        }
        _ => return Ok(()),
    };
    require!(fits, "{what} cannot be {ty}");
    Ok(())
}
