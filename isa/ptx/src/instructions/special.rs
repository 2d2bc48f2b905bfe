//! The special registers, on a machine with one multiprocessor and clusters of one block.

use warpstep_uop::{Axis, Op, Special, Type, Width};

use crate::lower::{Context, Fit, Outcome, Refusal, Value, imm, misuse};
use crate::syntax::Word;
use crate::types::{Class, Ty};

#[derive(Clone, Copy)]
pub struct Register {
    content: Content,
    /// The sizes that it can be read at. Early PTX gave some of them fewer bits.
    widths: &'static [Width],
}

#[derive(Clone, Copy)]
enum Content {
    Scalar(Special),
    Vector(fn(Axis) -> Special),
    Fixed(u64),
    FixedVector(u64),
    /// The upper half of the clock.
    ClockHigh,
    /// `(bits << lane) + addend`.
    LaneMask {
        bits: i32,
        addend: i32,
    },
    NotSimulated,
}

use Content::*;

const fn word(content: Content) -> Register {
    Register { content, widths: &[Width::B32] }
}

const fn wide(content: Content) -> Register {
    Register { content, widths: &[Width::B64] }
}

const fn coordinates(special: fn(Axis) -> Special) -> Register {
    Register { content: Vector(special), widths: &[Width::B16, Width::B32] }
}

const REGISTERS: &[(&str, Register)] = &[
    ("%tid", coordinates(Special::ThreadId)),
    ("%ntid", coordinates(Special::BlockSize)),
    ("%ctaid", coordinates(Special::BlockId)),
    ("%nctaid", coordinates(Special::GridSize)),
    ("%laneid", word(Scalar(Special::LaneId))),
    ("%warpid", word(Scalar(Special::WarpId))),
    ("%nwarpid", word(Fixed(64))),
    ("%smid", word(Fixed(0))),
    ("%nsmid", word(Fixed(1))),
    ("%gridid", Register { content: Fixed(1), widths: &[Width::B16, Width::B32, Width::B64] }),
    ("%lanemask_eq", word(LaneMask { bits: 1, addend: 0 })),
    ("%lanemask_lt", word(LaneMask { bits: 1, addend: -1 })),
    ("%lanemask_le", word(LaneMask { bits: 2, addend: -1 })),
    ("%lanemask_ge", word(LaneMask { bits: -1, addend: 0 })),
    ("%lanemask_gt", word(LaneMask { bits: -2, addend: 0 })),
    ("%clock", word(Scalar(Special::Clock))),
    ("%clock_hi", word(ClockHigh)),
    ("%clock64", wide(Scalar(Special::Clock))),
    ("%globaltimer", wide(Scalar(Special::Clock))),
    ("%globaltimer_lo", word(Scalar(Special::Clock))),
    ("%globaltimer_hi", word(ClockHigh)),
    ("%dynamic_smem_size", word(Scalar(Special::DynamicSharedSize))),
    ("%total_smem_size", word(Scalar(Special::SharedSize))),
    ("%aggr_smem_size", word(Scalar(Special::SharedSize))),
    ("%reserved_smem_offset_begin", word(Fixed(0))),
    ("%reserved_smem_offset_end", word(Fixed(0))),
    ("%reserved_smem_offset_cap", word(Fixed(0))),
    ("%reserved_smem_offset_0", word(Fixed(0))),
    ("%reserved_smem_offset_1", word(Fixed(0))),
    ("%is_explicit_cluster", Register { content: Fixed(0), widths: &[Width::B1] }),
    ("%clusterid", word(Vector(Special::BlockId))),
    ("%nclusterid", word(Vector(Special::GridSize))),
    ("%cluster_ctaid", word(FixedVector(0))),
    ("%cluster_nctaid", word(FixedVector(1))),
    ("%cluster_ctarank", word(Fixed(0))),
    ("%cluster_nctarank", word(Fixed(1))),
    ("%current_graph_exec", wide(Fixed(0))),
    ("%perctamemoryoffset", word(NotSimulated)),
    ("%perctamemorysize", word(NotSimulated)),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    REGISTERS.iter().map(|&(name, _)| name)
}

impl Register {
    pub fn named(name: &str) -> Option<Self> {
        let numbered = |prefix, suffix, count: u8| {
            let number = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            number.and_then(|number| number.parse::<u8>().ok()).is_some_and(|it| it < count)
        };
        match REGISTERS.iter().find(|&&(known, _)| known == name) {
            Some(&(_, register)) => Some(register),
            None if numbered("%envreg", "", 32) || numbered("%pm", "", 8) => Some(word(Fixed(0))),
            None => numbered("%pm", "_64", 8).then_some(wide(Fixed(0))),
        }
    }

    /// The register, or one element of it, as a value of `ty`.
    pub fn read(
        self,
        cx: &mut Context,
        name: Word,
        element: Option<u32>,
        ty: Ty,
        fit: Fit,
    ) -> Outcome<Value> {
        let (wanted, widest) = (ty.width(), self.widths[self.widths.len() - 1]);
        if matches!(self.content, NotSimulated) {
            return Err(Refusal::NotSimulated(format!("`{}`", name.text)));
        }
        let fits = self.widths.contains(&wanted) || (fit == Fit::Wider && wanted < widest);
        if !fits || ty.class() == Class::Float {
            let complaint = format!("has {} bits, and is not a `{}`", widest.bits(), ty.name());
            return Err(misuse(name, &complaint));
        }
        if cx.clustered && name.text.contains("cluster") {
            return Err(Refusal::NotSimulated("a cluster of several blocks".into()));
        }
        let full = if wanted == Width::B64 { Type::U64 } else { Type::U32 };
        let special = |special, ty| Value::new(Op::Special(special), ty, &[]);
        let value = match (self.content, element.map(|index| Axis::ALL.get(index as usize))) {
            (Fixed(bits), None) | (FixedVector(bits), Some(Some(_))) => {
                return Ok(Value::copy(ty.lane(), imm(bits)));
            }
            (Vector(_) | FixedVector(_), Some(None)) => return Ok(Value::copy(ty.lane(), imm(0))),
            (Vector(along), Some(Some(&axis))) => special(along(axis), full),
            (Scalar(scalar), None) => special(scalar, full),
            (ClockHigh, None) => {
                let clock = cx.compute(special(Special::Clock, Type::U64));
                cx.field(&[clock], Width::B64, 4, Width::B32)
            }
            (LaneMask { bits, addend }, None) => {
                let lane = cx.compute(special(Special::LaneId, full));
                let [bits, addend] = [bits, addend].map(|it| imm(u64::from(it as u32)));
                Value::new(Op::Add, full, &[cx.value(Op::Shl, full, &[bits, lane]), addend])
            }
            (_, None) => return Err(misuse(name, "is a vector: pick `.x`, `.y` or `.z`")),
            (_, Some(_)) => return Err(misuse(name, "is not a vector")),
        };
        if wanted == full.width() {
            return Ok(value);
        }
        Ok(Value::resized(cx.compute(value), full, wanted))
    }
}
