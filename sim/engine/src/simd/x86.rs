//! The x86-64 levels.

use std::arch::asm;
use std::arch::x86_64::{
    __m256i, _CMP_UNORD_Q, _mm256_and_si256, _mm256_castsi256_ps, _mm256_cmp_ps,
    _mm256_cmpeq_epi32, _mm256_movemask_ps, _mm256_or_ps, _mm256_set1_epi32,
};
use std::mem::transmute;

use super::{GROUP, Handler, Kernel, Level};
use crate::rows::{LANES, Row};
use crate::step::{Flow, Lanes, Step};

macro_rules! level {
    ($name:ident: $($feature:tt),*) => {
        pub(super) struct $name;

        impl $name {
            pub fn detected() -> bool {
                $(is_x86_feature_detected!($feature))&&*
            }
        }

        impl Level for $name {
            const HAS_FMA: bool = true;

            fn handler<K: Kernel>() -> Handler {
                $(#[target_feature(enable = $feature)])*
                fn run<K: Kernel>(lanes: &mut Lanes, step: &Step) -> Flow {
                    K::run::<$name>(lanes, step)
                }
                Handler(run::<K>)
            }

            #[inline(always)]
            fn expand(bits: u32) -> Row<u32> {
                // SAFETY: both levels have AVX2.
                unsafe { expand(bits) }
            }

            #[inline(always)]
            fn expand_for_blend(bits: u32) -> Row<u32> {
                // SAFETY: both levels have AVX2.
                unsafe { hide(expand(bits)) }
            }

            #[inline(always)]
            fn may_have_nan(row: &Row<u32>) -> bool {
                // SAFETY: both levels have AVX2.
                unsafe { has_nan(row) }
            }

            #[inline(always)]
            fn pack(row: &Row<u32>) -> u32 {
                // SAFETY: both levels have AVX2.
                unsafe { pack(row) }
            }

            #[inline(always)]
            unsafe fn load_group(from: *mut u32) -> [u32; GROUP] {
                // SAFETY: both levels have AVX2, and the caller vouches for the address.
                unsafe { load_group(from) }
            }

            #[inline(always)]
            unsafe fn store_group(to: *mut u32, words: [u32; GROUP]) {
                // SAFETY: both levels have AVX2, and the caller vouches for the address.
                unsafe { store_group(to, words) }
            }
        }
    };
}

level!(Avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
level!(Avx512: "avx512f", "avx512vl", "avx512dq", "avx512bw", "avx512cd", "avx2", "fma", "bmi1",
    "bmi2", "lzcnt", "popcnt");

type Vectors = [__m256i; LANES / GROUP];

#[inline(always)]
fn to_vectors(row: Row<u32>) -> Vectors {
    // SAFETY: both are 128 bytes in which any bits are valid.
    unsafe { transmute(row) }
}

#[inline(always)]
fn from_vectors(vectors: Vectors) -> Row<u32> {
    // SAFETY: as in `to_vectors`.
    unsafe { transmute(vectors) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn expand(bits: u32) -> Row<u32> {
    const LANE_BITS: Row<u32> = {
        let (mut row, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            row[lane] = 1 << lane;
            lane += 1;
        }
        row
    };
    let mut vectors = to_vectors(LANE_BITS);
    for vector in &mut vectors {
        let chosen = _mm256_and_si256(_mm256_set1_epi32(bits as i32), *vector);
        *vector = _mm256_cmpeq_epi32(chosen, *vector);
    }
    from_vectors(vectors)
}

/// Keeps the compiler from seeing that a row is a mask. It would turn a blend into masked stores,
/// which are several times slower on AMD processors.
#[inline]
#[target_feature(enable = "avx2")]
fn hide(row: Row<u32>) -> Row<u32> {
    let mut vectors = to_vectors(row);
    for vector in &mut vectors {
        // SAFETY: there are no instructions.
        unsafe {
            asm!(
                "/* {} */",
                inout(ymm_reg) * vector,
                options(pure, nomem, nostack, preserves_flags)
            )
        };
    }
    from_vectors(vectors)
}

#[inline]
#[target_feature(enable = "avx2")]
fn has_nan(row: &Row<u32>) -> bool {
    let [a, b, c, d] = to_vectors(*row);
    let either =
        |a, b| _mm256_cmp_ps::<_CMP_UNORD_Q>(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b));
    _mm256_movemask_ps(_mm256_or_ps(either(a, b), either(c, d))) != 0
}

#[inline]
#[target_feature(enable = "avx2")]
fn pack(row: &Row<u32>) -> u32 {
    let mut bits = 0;
    for (index, vector) in to_vectors(*row).into_iter().enumerate() {
        bits |= (_mm256_movemask_ps(_mm256_castsi256_ps(vector)) as u32) << (GROUP * index);
    }
    bits
}

// Rust has no atomic vector access, so these two are assembly, which may race.

#[inline]
#[target_feature(enable = "avx2")]
unsafe fn load_group(from: *mut u32) -> [u32; GROUP] {
    let vector: __m256i;
    // SAFETY: reads the 32 bytes that the caller vouches for, and any bits are valid words.
    unsafe {
        asm!("vmovdqu {}, [{}]", out(ymm_reg) vector, in(reg) from,
            options(nostack, preserves_flags, readonly));
        transmute(vector)
    }
}

#[inline]
#[target_feature(enable = "avx2")]
unsafe fn store_group(to: *mut u32, words: [u32; GROUP]) {
    // SAFETY: writes the 32 bytes that the caller vouches for, and any bits are a valid vector.
    unsafe {
        let vector: __m256i = transmute(words);
        asm!("vmovdqu [{}], {}", in(reg) to, in(ymm_reg) vector, options(nostack, preserves_flags));
    }
}
