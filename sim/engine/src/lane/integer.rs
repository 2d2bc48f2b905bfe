//! Integer operations that take more than an operator.

use super::Value;

pub trait Integer: Value + Ord {
    fn multiply_high(self, other: Self) -> Self;
    fn divide(self, divisor: Self) -> Self;
    fn remainder(self, divisor: Self) -> Self;
    fn shift_left(self, count: u32) -> Self;
    fn shift_right(self, count: u32) -> Self;
    fn extract(self, position: u32, length: u32) -> Self;
    /// Puts the low bits of `self` into a field of `base`.
    fn insert(self, base: Self, position: u32, length: u32) -> Self;
    /// The nearest value of this type.
    fn clamp_from(value: i128) -> Self;
}

macro_rules! integers {
    ($($integer:ty: $double:ty),*) => {$(
        impl Integer for $integer {
            #[inline(always)]
            fn multiply_high(self, other: Self) -> Self {
                ((<$double>::from(self) * <$double>::from(other)) >> Self::BITS) as Self
            }

            #[inline(always)]
            fn divide(self, divisor: Self) -> Self {
                if divisor == 0 { !0 } else { self.wrapping_div(divisor) }
            }

            #[inline(always)]
            fn remainder(self, divisor: Self) -> Self {
                if divisor == 0 { !0 } else { self.wrapping_rem(divisor) }
            }

            #[inline(always)]
            fn shift_left(self, count: u32) -> Self {
                self.unbounded_shl(count)
            }

            #[inline(always)]
            fn shift_right(self, count: u32) -> Self {
                self.unbounded_shr(count)
            }

            #[inline(always)]
            fn extract(self, position: u32, length: u32) -> Self {
                // Moves the field's top bit to the top, then the field down to the bottom.
                let end = position.saturating_add(length).min(Self::BITS);
                let above = Self::BITS - end;
                let field = self.shift_left(above).shift_right(above.saturating_add(position));
                if length == 0 { 0 } else { field }
            }

            #[inline(always)]
            fn insert(self, base: Self, position: u32, length: u32) -> Self {
                let field = (!(!0 as Self).shift_left(length)).shift_left(position);
                (self.shift_left(position) & field) | (base & !field)
            }

            #[inline(always)]
            fn clamp_from(value: i128) -> Self {
                value.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}

integers!(u8: u16, i8: i16, u16: u32, i16: i32, u32: u64, i32: i64, u64: u128, i64: i128);

#[inline(always)]
pub fn funnel_left((low, high, count): (u32, u32, u32)) -> u32 {
    let count = count.min(32);
    high.shift_left(count) | low.shift_right(32 - count)
}

#[inline(always)]
pub fn funnel_right((low, high, count): (u32, u32, u32)) -> u32 {
    let count = count.min(32);
    high.shift_left(32 - count) | low.shift_right(count)
}

#[inline(always)]
pub fn permute_bytes((low, high, selectors): (u32, u32, u32)) -> u32 {
    let mut result = 0;
    for index in 0..4 {
        let selector = selectors >> (4 * index);
        let word = if selector & 4 == 0 { low } else { high };
        let byte = word >> (8 * (selector & 3));
        let sign = (byte >> 7 & 1).wrapping_neg();
        result |= ((if selector & 8 == 0 { byte } else { sign }) & 0xff) << (8 * index);
    }
    result
}

/// Whether two values are in a relation, given as the bits of a `Relation`.
#[inline(always)]
pub fn related<T: PartialOrd, const RELATION: u8>(a: T, b: T) -> bool {
    // With NaN accepted, it is easier to say which of the ordered outcomes are not.
    let accepts_nan = RELATION & 8 != 0;
    let ordered = match if accepts_nan { !RELATION & 7 } else { RELATION } {
        0 => false,
        1 => a < b,
        2 => a == b,
        3 => a <= b,
        4 => a > b,
        5 => (a < b) | (a > b),
        6 => a >= b,
        _ => (a <= b) | (a > b),
    };
    ordered != accepts_nan
}
