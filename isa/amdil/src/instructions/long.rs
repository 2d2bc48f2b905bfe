//! Arithmetic on 64-bit integers, which sit in pairs of components as doubles do.

use warpstep_uop::{Op, Type};

use super::double::{joined, read, write};
use super::{Family, float, once};
use crate::Outcome;
use crate::lower::{Context, Kind};
use crate::syntax::Inst;

pub const OPCODES: Family = &[
    ("i64negate", |cx, inst| plain::<1>(cx, inst, Op::Neg)),
    ("i64add", |cx, inst| plain::<2>(cx, inst, Op::Add)),
    ("i64sub", |cx, inst| plain::<2>(cx, inst, Op::Sub)),
    ("i64mul", |cx, inst| plain::<2>(cx, inst, Op::Mul)),
    ("u64mul", |cx, inst| plain::<2>(cx, inst, Op::Mul)),
    ("i64div", |cx, inst| plain::<2>(cx, inst, Op::Div)),
    ("u64div", |cx, inst| plain::<2>(cx, inst, Op::Div)),
    ("i64mod", |cx, inst| plain::<2>(cx, inst, Op::Rem)),
    ("u64mod", |cx, inst| plain::<2>(cx, inst, Op::Rem)),
    ("i64min", |cx, inst| plain::<2>(cx, inst, Op::Min)),
    ("u64min", |cx, inst| plain::<2>(cx, inst, Op::Min)),
    ("i64max", |cx, inst| plain::<2>(cx, inst, Op::Max)),
    ("u64max", |cx, inst| plain::<2>(cx, inst, Op::Max)),
    ("i64shl", |cx, inst| shift(cx, inst, Op::Shl)),
    ("i64shr", |cx, inst| shift(cx, inst, Op::Shr)),
    ("u64shr", |cx, inst| shift(cx, inst, Op::Shr)),
    ("i64eq", comparison),
    ("i64ne", comparison),
    ("i64lt", comparison),
    ("i64ge", comparison),
    ("u64lt", comparison),
    ("u64ge", comparison),
];

fn type_of(inst: &Inst) -> Type {
    if inst.opcode.starts_with('i') { Type::S64 } else { Type::U64 }
}

fn plain<const N: usize>(cx: &mut Context, inst: &mut Inst, op: Op) -> Outcome {
    let operands = inst.operands_in(N + 1, N + 1)?;
    let sources = operands[1..].iter().map(|&operand| read(cx, operand, Kind::Long));
    let sources = sources.collect::<Outcome<Vec<_>>>()?;
    let result = cx.value(op, type_of(inst), &sources);
    write(cx, operands[0], result)
}

fn shift(cx: &mut Context, inst: &mut Inst, op: Op) -> Outcome {
    let [d, a, count] = inst.operands()?;
    let (a, count) = (read(cx, a, Kind::Long)?, cx.scalar(count, Kind::Integer, 0)?);
    let count = cx.masked(count, 63);
    let result = cx.value(op, type_of(inst), &[a, count]);
    write(cx, d, result)
}

fn comparison(cx: &mut Context, inst: &mut Inst) -> Outcome {
    let (relation, ty) = (float::relation(inst.opcode), type_of(inst));
    once::<2>(cx, inst, (Kind::Long, Kind::Integer), |cx, values| {
        let (a, b) = (joined(cx, &mut values[0]), joined(cx, &mut values[1]));
        cx.truth(relation, ty, a, b)
    })
}
