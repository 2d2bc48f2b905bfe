//! Integers of 64 bits.

use warpstep_uop::{Op, Relation, Type};

use super::{Value, integer};
use crate::native::graph::{Graph, Id};
use crate::native::instruction::Instruction::*;

pub fn lower(g: &mut Graph, op: Op, ty: Type, sources: &[Value]) -> Option<Value> {
    if let (Op::Pack, &[low, high]) = (op, sources) {
        return Some(Value::Doubles(g.pair(low.bits(), high.bits())));
    }
    let mut half = |half: usize| {
        let vectors = sources.iter().map(|source| match *source {
            Value::Doubles(halves) => halves[half],
            Value::Words { bits, .. } => match g.known_word(bits) {
                Some(count) => g.double(count.into()),
                None => g.widen(ZeroExtend, bits)[half],
            },
        });
        let vectors: Vec<_> = vectors.collect();
        lower_half(g, op, ty.is_signed(), &vectors)
    };
    let halves = [half(0)?, half(1)?];
    Some(if let Op::Compare(_) = op { g.low_words(halves).into() } else { Value::Doubles(halves) })
}

fn lower_half(g: &mut Graph, op: Op, is_signed: bool, sources: &[Id]) -> Option<Id> {
    let compare = |g: &mut Graph, relation, pair| {
        integer::compare(g, relation, [Equal64, Greater64], u64::from(!is_signed) << 63, pair)
    };
    let zero = g.double(0);
    Some(match (op, sources) {
        (Op::Add, &[a, b]) => g.apply(Add64, [a, b]),
        (Op::Sub, &[a, b]) => g.apply(Sub64, [a, b]),
        (Op::Neg, &[a]) => g.apply(Sub64, [zero, a]),
        (Op::Not, &[a]) => g.not(a),
        (Op::Mul, &[a, b]) => multiply(g, a, b),
        (Op::MulAdd, &[a, b, c]) => {
            let product = multiply(g, a, b);
            g.apply(Add64, [product, c])
        }
        (Op::Shl, &[a, count]) => g.apply(ShiftLeft64, [a, count]),
        (Op::Shr, &[a, count]) if is_signed => {
            let sign = g.apply(Greater64, [zero, a]);
            let positive = g.apply(Xor, [a, sign]);
            let shifted = g.apply(ShiftRight64, [positive, count]);
            g.apply(Xor, [shifted, sign])
        }
        (Op::Shr, &[a, count]) => g.apply(ShiftRight64, [a, count]),
        (Op::Compare(relation), &[a, b]) => compare(g, relation, [a, b]),
        (Op::Min | Op::Max, &[a, b]) => {
            let relation = if op == Op::Min { Relation::LESS } else { Relation::GREATER };
            let wins = compare(g, relation, [a, b]);
            g.select(wins, a, b)
        }
        _ => return None,
    })
}

fn multiply(g: &mut Graph, a: Id, b: Id) -> Id {
    let [a_high, b_high] = [a, b].map(|it| g.apply_with(ShiftRightBy64, [it], 32));
    let [low, first, second] =
        [[a, b], [a_high, b], [b_high, a]].map(|it| g.apply(MulUnsignedWide, it));
    let cross = g.apply(Add64, [first, second]);
    let cross = g.apply_with(ShiftLeftBy64, [cross], 32);
    g.apply(Add64, [low, cross])
}
