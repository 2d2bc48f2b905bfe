//! Holds conversions and narrow arithmetic to a soft-float library, on many inputs at once.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::common::{self, Plan};

const NEAREST: Round = Round::NearestTiesToEven;
const ROUNDINGS: [(&str, Round); 4] = [
    ("rn", NEAREST),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];
const BLOCK: usize = 256;

/// Runs `code` on each input, and holds the result to `wanted`. The input is in `a64`, its low
/// word in `a32`, and its quarters in `a16`, `b16` and `c16`. The result is in `d` and `bits`.
#[track_caller]
fn check(code: &str, bits: usize, inputs: &[u64], wanted: impl Fn(u64) -> u64) {
    let text = format!(
        ".version 9.0\n.target sm_90\n.address_size 64
        .entry k(.param .u64 data) {{
            .reg .b16 a16, b16, c16, d16; .reg .b32 a32, d32, x, y; .reg .b64 a64, d64, at;
            mov.u32 x, %tid.x; mov.u32 y, %ctaid.x; mad.lo.u32 x, y, {BLOCK}, x;
            ld.param.u64 at, [data]; mad.wide.u32 at, x, 8, at; ld.b64 a64, [at];
            mov.b64 {{a32, _}}, a64; mov.b64 {{a16, b16, c16, _}}, a64;
            {code};
            st.b64 [at], 0; st.b{bits} [at], d{bits};
        }}"
    );
    let module = common::decode(warpstep_ptx::decode, "k.ptx", &text);
    let bytes: Vec<_> = inputs.iter().flat_map(|input| input.to_le_bytes()).collect();
    let blocks = (inputs.len() / BLOCK) as u32;
    let (launch, mut memory, data) = common::prepare(&module, blocks, BLOCK as u32, &bytes);
    assert_eq!(Plan::Fast.run(&module, &launch, &mut memory).stop, None);
    for (&slot, &input) in memory.bytes(data).as_chunks().0.iter().zip(inputs) {
        let (got, wanted) = (u64::from_le_bytes(slot), wanted(input));
        assert!(got == wanted, "{code} of {input:#x} is {got:#x}, not {wanted:#x}");
    }
}

fn every(bits: u32) -> Vec<u64> {
    (0..1 << bits).collect()
}

/// Bits that often end in a run of zeros or ones, and so lie on or beside a tie.
fn samples(count: usize) -> Vec<u64> {
    let near_tie = (any::<u64>(), 0..60u32, -1..2i64)
        .prop_map(|(bits, zeros, by)| (bits >> zeros << zeros).wrapping_add_signed(by));
    let values = prop::collection::vec(prop_oneof![any::<u64>(), near_tie], count);
    values.new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

/// The value in the low bits.
fn read<T: Float>(bits: u64) -> T {
    T::from_bits(u128::from(bits) & ((1 << T::BITS) - 1))
}

fn exact<T: FloatConvert<Quad>>(bits: u64) -> Quad {
    read::<T>(bits).convert(&mut false).value
}

/// With the GPU's NaN.
fn bits<T: Float>(value: T) -> u64 {
    if value.is_nan() { u64::MAX >> (65 - T::BITS) } else { value.to_bits() as u64 }
}

fn rounded<T: Float>(value: Quad, round: Round) -> u64
where
    Quad: FloatConvert<T>,
{
    bits::<T>(value.convert_r(round, &mut false).value)
}

/// Checks a conversion to the float `T`, in each rounding mode.
fn check_roundings<T: Float>(rest: &str, inputs: &[u64], value: impl Fn(u64) -> Quad)
where
    Quad: FloatConvert<T>,
{
    for (name, round) in ROUNDINGS {
        check(&format!("cvt.{name}.{rest}"), T::BITS, inputs, |a| rounded::<T>(value(a), round));
    }
}

fn whole(value: impl Into<i128>) -> Quad {
    Quad::from_i128(value.into()).value
}

#[test]
fn every_half_as_another_float() {
    let all = every(16);
    check("cvt.f32.f16 d32, a16", 32, &all, |a| rounded::<Single>(exact::<Half>(a), NEAREST));
    check("cvt.f32.bf16 d32, a16", 32, &all, |a| rounded::<Single>(exact::<BFloat>(a), NEAREST));
    check_roundings::<BFloat>("bf16.f16 d16, a16", &all, exact::<Half>);
    check_roundings::<Half>("f16.bf16 d16, a16", &all, exact::<BFloat>);
}

#[test]
fn every_half_as_an_integer() {
    for (name, round) in ROUNDINGS {
        let clamped = |value: Quad, bits| value.to_i128_r(bits, round, &mut false).value;
        check(&format!("cvt.{name}i.s16.f16 d16, a16"), 16, &every(16), |a| {
            (clamped(exact::<Half>(a), 16) as u16).into()
        });
        check(&format!("cvt.{name}i.s32.bf16 d32, a16"), 32, &every(16), |a| {
            (clamped(exact::<BFloat>(a), 32) as u32).into()
        });
    }
}

#[test]
fn every_small_integer_as_a_half() {
    check_roundings::<Half>("f16.u16 d16, a16", &every(16), whole);
    check_roundings::<BFloat>("bf16.s16 d16, a16", &every(16), |a| whole(a as i16));
    check_roundings::<Half>("f16.s8 d16, a16", &every(8), |a| whole(a as i8));
    check_roundings::<BFloat>("bf16.u8 d16, a16", &every(8), whole);
}

#[test]
fn every_float_of_eight_bits_both_ways() {
    fn both_ways<T: FloatConvert<Quad>>(name: &str)
    where
        Quad: FloatConvert<T>,
    {
        // The upper lane is zero, and must stay so.
        let widen = |a| rounded::<Half>(exact::<T>(a), NEAREST);
        check(&format!("cvt.rn.f16x2.{name} d32, a16"), 32, &every(8), widen);
        let largest: Quad = T::largest().convert(&mut false).value;
        check(&format!("cvt.rn.satfinite.{name}.f16x2 d16, a32"), 16, &every(16), |a| {
            let value = exact::<Half>(a);
            let finite = if value.abs() > largest { largest.copy_sign(value) } else { value };
            if value.is_nan() { 0x7f } else { rounded::<T>(finite, NEAREST) }
        });
    }
    both_ways::<Float8E4M3FN>("e4m3x2");
    both_ways::<Float8E5M2>("e5m2x2");
}

#[test]
fn wide_values_round_once() {
    let inputs = samples(4096);
    // With exponents in and around the range of f16.
    let doubles: Vec<_> =
        inputs.iter().map(|bits| bits & !(0x7c0 << 52) | (0x3c0 + (bits & 0x40)) << 52).collect();
    check_roundings::<Half>("f16.f32 d16, a32", &inputs, exact::<Single>);
    check_roundings::<BFloat>("bf16.f32 d16, a32", &inputs, exact::<Single>);
    check_roundings::<Half>("f16.f64 d16, a64", &doubles, exact::<Double>);
    check_roundings::<BFloat>("bf16.f64 d16, a64", &inputs, exact::<Double>);
    check_roundings::<BFloat>("bf16.s64 d16, a64", &inputs, |a| whole(a as i64));
}

#[test]
fn half_arithmetic_rounds_once() {
    fn arithmetic<T: Float>(ty: &str, fused: &[(&str, Round)]) {
        let inputs = samples(16384);
        let [a, b, c] = [0, 16, 32].map(|shift| move |input: u64| read::<T>(input >> shift));
        check(&format!("add.{ty} d16, a16, b16"), 16, &inputs, |it| bits((a(it) + b(it)).value));
        check(&format!("sub.{ty} d16, a16, b16"), 16, &inputs, |it| bits((a(it) - b(it)).value));
        check(&format!("mul.{ty} d16, a16, b16"), 16, &inputs, |it| bits((a(it) * b(it)).value));
        for &(name, round) in fused {
            check(&format!("fma.{name}.{ty} d16, a16, b16, c16"), 16, &inputs, |it| {
                bits(a(it).mul_add_r(b(it), c(it), round).value)
            });
        }
    }
    arithmetic::<Half>("f16", &ROUNDINGS[..1]);
    arithmetic::<BFloat>("bf16", &ROUNDINGS);
}

#[test]
fn directed_reciprocals_and_roots() {
    let inputs = samples(4096);
    for (name, round) in ROUNDINGS {
        check(&format!("rcp.{name}.f32 d32, a32"), 32, &inputs, |a| {
            bits(Single::from_u128(1).value.div_r(read(a), round).value)
        });
        // An f64 root is never so near an f32 as to round to it.
        check(&format!("sqrt.{name}.f32 d32, a32"), 32, &inputs, |a| {
            let root = f64::from(f32::from_bits(a as u32)).sqrt();
            rounded::<Single>(exact::<Double>(root.to_bits()), round)
        });
    }
}

/// The engine asks the library for these, so the reference is the host's exact residual.
#[test]
fn directed_doubles() {
    /// The nearest result, and something with the sign of what it lacks.
    type Reference = fn(f64, f64) -> (f64, f64);
    let cases: [(&str, &str, Reference); 5] = [
        ("add", "a64, b", |a, b| {
            let (large, small) = if a.abs() > b.abs() { (a, b) } else { (b, a) };
            (a + b, small - (a + b - large))
        }),
        ("mul", "a64, b", |a, b| (a * b, a.mul_add(b, -a * b))),
        ("fma", "a64, b, 0.0", |a, b| (a * b, a.mul_add(b, -a * b))),
        ("div", "a64, b", |a, b| (a / b, (-a / b).mul_add(b, a) * b)),
        ("rcp", "a64", |a, _| (1.0 / a, (-1.0 / a).mul_add(a, 1.0) * a)),
    ];
    // Exponents that keep the residuals normal.
    let inputs: Vec<_> = samples(2048).iter().map(|bits| bits & !(1 << 62) | 0x3e0 << 52).collect();
    const SCRAMBLE: u64 = 0x80a5_9e37_79b9_7f4a;
    for (op, sources, reference) in cases {
        for (name, round) in ROUNDINGS {
            let code =
                format!(".reg .b64 b; xor.b64 b, a64, {SCRAMBLE}; {op}.{name}.f64 d64, {sources}");
            check(&code, 64, &inputs, |a| {
                let (nearest, lack) = reference(f64::from_bits(a), f64::from_bits(a ^ SCRAMBLE));
                let below = if lack < 0.0 { nearest.next_down() } else { nearest };
                let above = if lack > 0.0 { nearest.next_up() } else { nearest };
                f64::to_bits(match round {
                    Round::TowardNegative => below,
                    Round::TowardZero if nearest > 0.0 => below,
                    Round::TowardZero | Round::TowardPositive => above,
                    _ => nearest,
                })
            });
        }
    }
}
