//! Reductions and scans over the lanes that run together.

use warpstep_uop::{Builder, Op, Operand, Reduction, Relation, Special, Type, WarpOp};

/// The lanes whose values go into a lane's result. Only active ones count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    All,
    /// Itself and those below it.
    Inclusive,
    /// Those below it. The lowest gets the identity.
    Exclusive,
    /// Those in its aligned group of this many, a power of two.
    Cluster(u32),
    /// Those in this mask, a u64. If there are none, it gets the identity.
    Among(Operand),
}

/// Combines `value` over some lanes, from the lowest up. Predicates take `And`, `Or` and `Xor`.
pub fn combine(
    builder: &mut Builder,
    reduction: Reduction,
    ty: Type,
    extent: Extent,
    value: Operand,
) -> Operand {
    if ty.is_narrow_float() {
        let wide = builder.value(Op::Convert { from: ty }, Type::F32, &[value]).into();
        let result = combine(builder, reduction, Type::F32, extent, wide);
        return builder.value(Op::Convert { from: Type::F32 }, ty, &[result]).into();
    }
    let reduce = Op::Warp(WarpOp::Reduce(reduction));
    let mut compute = |op, ty, sources: &[Operand]| Operand::from(builder.value(op, ty, sources));
    let lane = Op::Special(Special::LaneId);
    let wanted = match extent {
        Extent::All | Extent::Cluster(64..) => return compute(reduce, ty, &[value]),
        Extent::Inclusive | Extent::Exclusive => {
            let lane = compute(lane, Type::U32, &[]);
            let first_left_out = u64::MAX << u32::from(extent == Extent::Inclusive);
            let left_out = compute(Op::Shl, Type::U64, &[Operand::Imm(first_left_out), lane]);
            compute(Op::Not, Type::U64, &[left_out])
        }
        Extent::Among(mask) => mask,
        Extent::Cluster(size) => {
            let lane = compute(lane, Type::U32, &[]);
            let first =
                compute(Op::And, Type::U32, &[lane, Operand::Imm(size.wrapping_neg().into())]);
            compute(Op::Shl, Type::U64, &[Operand::Imm((1 << size) - 1), first])
        }
    };
    let active = compute(Op::ActiveMask, Type::U64, &[]);
    let members = compute(Op::And, Type::U64, &[active, wanted]);
    let result = compute(reduce, ty, &[value, members]);
    if !matches!(extent, Extent::Exclusive | Extent::Among(_)) {
        return result;
    }
    let is_first = compute(Op::Compare(Relation::EQUAL), Type::U64, &[members, Operand::Imm(0)]);
    compute(Op::Select, ty, &[is_first, Operand::Imm(identity(reduction, ty)), result])
}

/// The bits of the value that leaves any other as it is.
pub fn identity(reduction: Reduction, ty: Type) -> u64 {
    let ones = ty.width().mask();
    let sign = ones ^ (ones >> 1);
    let (one, greatest, least) = match ty {
        Type::F32 => (0x3f80 << 16, 0x7f80 << 16, 0xff80 << 16),
        Type::F64 => (0x3ff0 << 48, 0x7ff0 << 48, 0xfff0 << 48),
        _ if ty.is_signed() => (1, sign - 1, sign),
        _ => (1, ones, 0),
    };
    match reduction {
        Reduction::Add | Reduction::Or | Reduction::Xor => 0,
        Reduction::Mul => one,
        Reduction::And => ones,
        Reduction::Min => greatest,
        Reduction::Max => least,
    }
}
