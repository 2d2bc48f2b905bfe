//! The elementary functions of f32.
//!
//! Each is a truncated series in f64, using only operations that IEEE 754 fixes, and no branches.
//! So it gives the same bits on every host, and vectorises. Before the last rounding, the error is
//! below 2⁻²⁸: well inside what GPUs promise for their approximate instructions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    // Beyond these the result is 0 or infinity anyway. NaN passes through.
    let (scale, rest) = exp2_parts(f64::from(x).clamp(-200.0, 200.0));
    (scale + scale * rest) as f32
}

#[inline(always)]
pub fn log2(x: f32) -> f32 {
    const SERIES: [f64; 6] = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0];
    // x = 2^exponent × mantissa, with the mantissa in [√½, √2).
    let bits = f64::from(x).to_bits();
    let exponent = (bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 32) as i32 >> 20;
    let mantissa = f64::from_bits(bits.wrapping_sub((exponent as u64) << 52));
    // ln m = 2 atanh((m - 1) / (m + 1))
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let finite = f64::from(exponent) + 2.0 * LOG2_E * ratio * polynomial(ratio * ratio, &SERIES);
    let special = if x < 0.0 { f32::NAN } else { x };
    let special = if x == 0.0 { f32::NEG_INFINITY } else { special };
    if (x > 0.0) & (x < f32::INFINITY) { finite as f32 } else { special }
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    let turns = within_half_turn(x);
    let sine = sine_of_turns(0.25 - (0.25 - turns.abs()).abs()).copysign(turns);
    // The folding above would lose the digits of a tiny angle, whose sine is the angle.
    if x.abs() < 1.0 / 8192.0 { x } else { sine as f32 }
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    sine_of_turns(0.25 - within_half_turn(x).abs()) as f32
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // tanh x = (e^2x - 1) / (e^2x + 1), and is 1 in f32 from 10 on.
    let (scale, rest) = exp2_parts(2.0 * LOG2_E * f64::from(x.abs()).clamp(0.0, 10.0));
    let less_one = (scale - 1.0) + scale * rest;
    ((less_one / (less_one + 2.0)) as f32).copysign(x)
}

/// Gives a power of two and `rest` such that `2^x = power × (1 + rest)`.
#[inline(always)]
fn exp2_parts(x: f64) -> (f64, f64) {
    const SERIES: [f64; 8] = inverse_factorials(1, 1, 1.0);
    // Adding this rounds to a whole number, and leaves it in the low bits.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    let shifted = x + SHIFTER;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let fraction = (x - (shifted - SHIFTER)) * LN_2;
    (power, fraction * polynomial(fraction, &SERIES))
}

/// An angle in radians as turns in [-½, ½].
#[inline(always)]
fn within_half_turn(x: f32) -> f64 {
    let turns = f64::from(x) * (1.0 / TAU);
    turns - turns.round_ties_even()
}

/// For at most a quarter turn.
#[inline(always)]
fn sine_of_turns(turns: f64) -> f64 {
    const SERIES: [f64; 7] = inverse_factorials(1, 2, -1.0);
    let angle = turns * TAU;
    angle * polynomial(angle * angle, &SERIES)
}

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        sum = sum * x + coefficients[index];
    }
    sum
}

/// `ratio^k / (first + k × stride)!` for each `k`.
const fn inverse_factorials<const N: usize>(first: usize, stride: usize, ratio: f64) -> [f64; N] {
    let (mut terms, mut k) = ([0.0; N], 0);
    let (mut term, mut factor) = (1.0, 1);
    while k < N {
        while factor <= first + k * stride {
            term /= factor as f64;
            factor += 1;
        }
        terms[k] = term;
        term *= ratio;
        k += 1;
    }
    terms
}
