//! A channel as it is stored, and as the 32 bits that a program sees.

use warpstep_uop::{Format, Rounding, Type};

use crate::lane::{Float, Half, Value};

pub fn decode(format: Format, stored: &[u8]) -> u32 {
    let bits = stored.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
    let integer = match format.ty {
        Type::F16 => return <Half>::decode(bits).host().to_bits(),
        Type::S8 => i32::from(bits as i8),
        Type::S16 => i32::from(bits as i16),
        _ => bits as i32,
    };
    if format.normalised {
        (integer as f32 / largest(format.ty) as f32).max(-1.0).to_bits()
    } else {
        integer as u32
    }
}

/// Rounds to nearest, and saturates. A NaN becomes the integer 0.
pub fn encode(format: Format, value: u32) -> u32 {
    let (ty, float) = (format.ty, f32::from_bits(value));
    let (most, least) = (largest(ty), if ty.is_signed() { -largest(ty) - 1 } else { 0 });
    let integer = match ty {
        Type::F16 => return <Half>::round(float, Rounding::Nearest),
        Type::F32 => return value,
        _ if format.normalised => {
            (f64::from(float.clamp(-1.0, 1.0)) * most as f64).round_ties_even() as i64
        }
        _ if ty.is_signed() => (value as i32).into(),
        _ => value.into(),
    };
    integer.clamp(least, most) as u32
}

fn largest(ty: Type) -> i64 {
    (ty.width().mask() >> u32::from(ty.is_signed())) as i64
}
