//! Comparison and selection.

use warpstep_uop::{Op, Operand, Relation, Type};

use super::Inst;
use super::float::{flush_mode, single};
use crate::lower::{Context, Outcome, Value, imm};
use crate::syntax;
use crate::types::Class;
use crate::types::Ty::{self, F32, F64, Pred, S32, U32};

const LESS: Relation = Relation::LESS;
const EQUAL: Relation = Relation::EQUAL;
const GREATER: Relation = Relation::GREATER;
const NAN: Relation = Relation::UNORDERED;

/// Ordered so that each kind of type takes a run of them: unsigned integers the first ten, signed
/// ones and floats from `.eq` on, and untyped bits only `.eq` and `.ne`.
const RELATIONS: [(&str, Relation); 18] = [
    (".lo", LESS),
    (".ls", LESS.union(EQUAL)),
    (".hi", GREATER),
    (".hs", GREATER.union(EQUAL)),
    (".eq", EQUAL),
    (".ne", LESS.union(GREATER)),
    (".lt", LESS),
    (".le", LESS.union(EQUAL)),
    (".gt", GREATER),
    (".ge", GREATER.union(EQUAL)),
    (".equ", EQUAL.union(NAN)),
    (".neu", EQUAL.complement()),
    (".ltu", LESS.union(NAN)),
    (".leu", GREATER.complement()),
    (".gtu", GREATER.union(NAN)),
    (".geu", LESS.complement()),
    (".num", NAN.complement()),
    (".nan", NAN),
];

/// What `set` and `setp` share: a comparison, and how it combines with a predicate.
struct Test<'t> {
    destination: &'t syntax::Operand<'t>,
    comparison: Value,
    combination: Option<(Op, Operand)>,
}

impl<'t> Test<'t> {
    fn read(cx: &mut Context, inst: &mut Inst<'t>) -> Outcome<Self> {
        let ty = inst.ty(Ty::SCALARS)?;
        let relation = inst.required(match ty.class() {
            Class::Float => &RELATIONS[4..],
            Class::Bits => &RELATIONS[4..6],
            _ if ty.lane().is_signed() => &RELATIONS[4..10],
            _ => &RELATIONS[..10],
        })?;
        let mode = flush_mode(cx, inst, ty);
        let op = inst.choice(&[(".and", Op::And), (".or", Op::Or), (".xor", Op::Xor)]);
        let ([destination, a, b], c) = inst.operands_and(op.is_some())?;
        let sources = cx.sources([a, b], ty)?;
        let comparison = Value::new(Op::Compare(relation), ty.lane(), &sources).with(mode);
        let c = c.map(|c| cx.source(c, Pred)).transpose()?;
        Ok(Self { destination, comparison, combination: op.zip(c) })
    }

    fn combine(&self, cx: &mut Context, outcome: Value) -> Value {
        match self.combination {
            Some((op, c)) => Value::new(op, Type::Pred, &[cx.compute(outcome), c]),
            None => outcome,
        }
    }
}

pub fn setp(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let test = Test::read(cx, inst)?;
    let (p, q) = cx.destination_pair(test.destination, Pred)?;
    let Some(q) = q else {
        let result = test.combine(cx, test.comparison.clone());
        cx.set(p, result);
        return Ok(());
    };
    let holds = cx.compute(test.comparison.clone());
    let results = [Op::Mov, Op::Not].map(|op| {
        let result = test.combine(cx, Value::new(op, Type::Pred, &[holds]));
        cx.compute(result)
    });
    cx.move_all(&[p, q], &results, Type::Pred);
    Ok(())
}

pub fn set(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let ty = inst.ty(&[U32, S32, F32])?;
    let test = Test::read(cx, inst)?;
    let d = cx.destination(test.destination, ty)?;
    let holds = test.combine(cx, test.comparison.clone());
    let (holds, yes) = (cx.compute(holds), if ty == F32 { single(1.0) } else { imm(0xffff_ffff) });
    cx.write(d, Op::Select, ty.lane(), &[holds, yes, imm(0)]);
    Ok(())
}

pub fn selp(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let ty = inst.ty(Ty::SCALARS)?;
    let [d, a, b, c] = inst.operands()?;
    let (d, [a, b], c) = (cx.destination(d, ty)?, cx.sources([a, b], ty)?, cx.source(c, Pred)?);
    cx.write(d, Op::Select, ty.lane(), &[c, a, b]);
    Ok(())
}

pub fn slct(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let (ty, tested) = (inst.ty(Ty::SCALARS)?, inst.ty(&[S32, F32])?);
    let mode = flush_mode(cx, inst, tested);
    let [d, a, b, c] = inst.operands()?;
    let (d, [a, b], c) = (cx.destination(d, ty)?, cx.sources([a, b], ty)?, cx.source(c, tested)?);
    let first = Value::new(Op::Compare(GREATER | EQUAL), tested.lane(), &[c, imm(0)]).with(mode);
    let first = cx.compute(first);
    cx.write(d, Op::Select, ty.lane(), &[first, a, b]);
    Ok(())
}

#[derive(Clone, Copy)]
enum Category {
    /// Those whose magnitude stands so to infinity.
    ToInfinity(Relation),
    /// Zero counts as normal.
    Normal,
    Subnormal,
}

pub fn testp(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let ty = inst.ty(&[F32, F64])?;
    let category = inst.required(&[
        (".finite", Category::ToInfinity(LESS)),
        (".infinite", Category::ToInfinity(EQUAL)),
        (".number", Category::ToInfinity(LESS | EQUAL)),
        (".notanumber", Category::ToInfinity(GREATER)),
        (".normal", Category::Normal),
        (".subnormal", Category::Subnormal),
    ])?;
    let [p, a] = inst.operands()?;
    let (p, a) = (cx.destination(p, Pred)?, cx.source(a, ty)?);
    let (infinity, least_normal) = match ty {
        F32 => (f32::INFINITY.to_bits().into(), f32::MIN_POSITIVE.to_bits().into()),
        _ => (f64::INFINITY.to_bits(), f64::MIN_POSITIVE.to_bits()),
    };
    // The bits of magnitudes are in the order of their values, with the NaNs last.
    let bits = ty.width().unsigned();
    let magnitude = cx.value(Op::And, bits, &[a, imm(ty.width().mask() >> 1)]);
    let to_infinity =
        |relation| Value::new(Op::Compare(relation), bits, &[magnitude, imm(infinity)]);
    let to_normals = |cx: &mut Context, relation| {
        let with_zero_last = cx.value(Op::Sub, bits, &[magnitude, imm(1)]);
        Value::new(Op::Compare(relation), bits, &[with_zero_last, imm(least_normal - 1)])
    };
    let result = match category {
        Category::ToInfinity(relation) => to_infinity(relation),
        Category::Subnormal => to_normals(cx, LESS),
        Category::Normal => {
            let tests = [to_infinity(LESS), to_normals(cx, GREATER | EQUAL)];
            Value::new(Op::And, Type::Pred, &tests.map(|test| cx.compute(test)))
        }
    };
    cx.set(p, result);
    Ok(())
}
