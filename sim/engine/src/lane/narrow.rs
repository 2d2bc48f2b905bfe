//! Floats of 8 and 16 bits. They are computed in f32, which has more than twice their digits, so
//! a sum or product that is rounded there first still comes out as if rounded once.

use warpstep_uop::Rounding;

use super::float::fused_to_odd;
use super::{Float, Value};

/// A float with `E` bits of exponent and `M` of mantissa. With `FLUSH`, it has no subnormals.
#[derive(Clone, Copy)]
pub struct Narrow<const E: u32, const M: u32, const FLUSH: bool = false>(f32);

pub type Half<const FLUSH: bool = false> = Narrow<5, 10, FLUSH>;
pub type Brain<const FLUSH: bool = false> = Narrow<8, 7, FLUSH>;
pub type E4m3 = Narrow<4, 3>;
pub type E5m2 = Narrow<5, 2>;

impl<const E: u32, const M: u32, const FLUSH: bool> Narrow<E, M, FLUSH> {
    const SIGN: u32 = 1 << (E + M);
    const NAN: u32 = Self::SIGN - 1;
    /// The first magnitude that is not finite. E4M3 has no infinity, and only one NaN.
    const BEYOND: u32 = if E == 4 { Self::NAN } else { Self::NAN >> M << M };
    /// The exponent field of an f32 as large as the least normal value.
    const LEAST_NORMAL: u32 = 129 - (1 << (E - 1));

    /// The bits of the value that an f32 rounds to.
    #[inline(always)]
    pub fn round(value: f32, mode: Rounding) -> u32 {
        let (bits, is_negative) = (value.to_bits() & 0x7fff_ffff, value.is_sign_negative());
        let exponent = (bits >> 23).max(1);
        let digits = bits - ((exponent - 1) << 23);
        let dropped = (23 - M + Self::LEAST_NORMAL.saturating_sub(exponent)).min(26);
        let all_dropped = (1 << dropped) - 1;
        let goes_outward = mode == if is_negative { Rounding::Down } else { Rounding::Up };
        let directed = if goes_outward { all_dropped } else { 0 };
        let nudge = if mode == Rounding::Nearest {
            all_dropped / 2 + (digits >> dropped & 1)
        } else {
            directed
        };
        // A carry out of the digits goes into the exponent, as does the leading one.
        let magnitude =
            (exponent.saturating_sub(Self::LEAST_NORMAL) << M) + ((digits + nudge) >> dropped);
        let may_overflow = (mode == Rounding::Nearest) | goes_outward | (bits == 0x7f80_0000);
        let magnitude = Self::flushed(magnitude.min(Self::BEYOND - u32::from(!may_overflow)));
        if bits > 0x7f80_0000 {
            Self::NAN
        } else {
            magnitude | if is_negative { Self::SIGN } else { 0 }
        }
    }

    #[inline(always)]
    fn flushed(magnitude: u32) -> u32 {
        if FLUSH && magnitude < 1 << M { 0 } else { magnitude }
    }
}

impl<const E: u32, const M: u32, const FLUSH: bool> Value for Narrow<E, M, FLUSH> {
    type Cell = u32;

    #[inline(always)]
    fn decode(cell: u32) -> Self {
        let (magnitude, sign) =
            (Self::flushed(cell & Self::NAN), (cell & Self::SIGN) << (31 - E - M));
        let aligned = magnitude << (23 - M);
        if E == 8 {
            return Self(f32::from_bits(sign | aligned));
        }
        let subnormal =
            (magnitude as i32 as f32 * f32::from_bits((Self::LEAST_NORMAL - M) << 23)).to_bits();
        let finite =
            if magnitude < 1 << M { subnormal } else { aligned + ((Self::LEAST_NORMAL - 1) << 23) };
        Self(f32::from_bits(
            sign | if magnitude < Self::BEYOND { finite } else { aligned | 0x7f80_0000 },
        ))
    }

    #[inline(always)]
    fn encode(self) -> u32 {
        Self::round(self.0, Rounding::Nearest)
    }
}

impl<const E: u32, const M: u32, const FLUSH: bool> Float for Narrow<E, M, FLUSH> {
    type Host = f32;

    #[inline(always)]
    fn host(self) -> f32 {
        self.0
    }

    #[inline(always)]
    fn result<const N: usize>(value: f32, _: [Self; N]) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn fused(a: f32, b: f32, c: f32, _: bool) -> f32 {
        fused_to_odd(a, b, c)
    }
}
