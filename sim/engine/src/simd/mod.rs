//! The sets of vector instructions that the engine is compiled for.
//!
//! A [`Kernel`] is written once, as plain loops over 32 lanes. Each [`Level`] compiles it with its
//! own target features, and supplies the few primitives that compilers do not find by themselves.
//!
//! # Safety
//! A level's code may run only on a machine that has its features. The levels other than
//! [`Portable`] are private to this module, and are named only by [`Simd::dispatch`], on a value
//! that [`Simd::available`] made after detecting those features.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod x86;

use crate::rows::{LANES, Row};
use crate::step::{Flow, Lanes, Step};

/// A set of vector instructions that this machine has. Results are the same with each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Simd {
    /// The sets that this machine has, the fastest last.
    pub fn available() -> Vec<Self> {
        let kinds = [
            (Kind::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, x86::Avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, x86::Avx512::detected()),
        ];
        kinds.into_iter().filter_map(|(kind, present)| present.then_some(Self(kind))).collect()
    }

    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self(Kind::Portable))
    }

    /// "portable", "neon", "avx2" or "avx512".
    pub fn name(self) -> &'static str {
        match self.0 {
            // Every aarch64 machine has NEON, so the portable code is compiled for it.
            Kind::Portable if cfg!(target_arch = "aarch64") => "neon",
            Kind::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
        }
    }

    /// With FMA, and the bit instructions that came with them.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn has_avx2(self) -> bool {
        self.0 != Kind::Portable
    }

    pub(crate) fn dispatch<T: WithLevel>(self, task: T) -> T::Output {
        match self.0 {
            Kind::Portable => task.with::<Portable>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => task.with::<x86::Avx2>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => task.with::<x86::Avx512>(),
        }
    }
}

/// Work that is generic over the level.
pub trait WithLevel {
    type Output;
    fn with<L: Level>(self) -> Self::Output;
}

/// What a step does to 32 lanes. Implementations are `#[inline(always)]`, down to the last loop:
/// only inlined code is compiled with the level's features.
pub trait Kernel {
    fn run<L: Level>(lanes: &mut Lanes, step: &Step) -> Flow;
}

/// A kernel compiled for a level that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct Handler(unsafe fn(&mut Lanes, &Step) -> Flow);

impl Handler {
    #[inline(always)]
    pub fn call(self, lanes: &mut Lanes, step: &Step) -> Flow {
        // SAFETY: the function needs nothing but its level's features; see the module's comment.
        unsafe { self.0(lanes, step) }
    }
}

pub trait Level: 'static {
    /// Whether `mul_add` is an instruction.
    const HAS_FMA: bool;

    fn handler<K: Kernel>() -> Handler;

    /// All ones in the lanes whose bit is set, and zero in the others.
    #[inline(always)]
    fn expand(bits: u32) -> Row<u32> {
        let mut row = [0; LANES];
        for (lane, cell) in row.iter_mut().enumerate() {
            *cell = if bits & (1 << lane) != 0 { u32::MAX } else { 0 };
        }
        row
    }

    /// The same as [`expand`](Self::expand), for blending into memory.
    #[inline(always)]
    fn expand_for_blend(bits: u32) -> Row<u32> {
        Self::expand(bits)
    }

    /// Whether any of these words is an f32 NaN. May say so when in doubt.
    #[inline(always)]
    fn may_have_nan(_: &Row<u32>) -> bool {
        true
    }

    /// The inverse of [`expand`](Self::expand).
    #[inline(always)]
    fn pack(row: &Row<u32>) -> u32 {
        let mut bits = 0;
        for (lane, cell) in row.iter().enumerate() {
            bits |= cell & (1 << lane);
        }
        bits
    }

    /// For each lane, the value of the lane that the low bits of its index name.
    #[inline(always)]
    fn permute(values: &Row<u32>, indices: &Row<u32>) -> Row<u32> {
        crate::rows::row(|lane| values[indices[lane] as usize % LANES])
    }

    /// Whether every value is at most `last`, and has none of `low_bits` set.
    #[inline(always)]
    fn all_within(values: Row<u32>, last: u32, low_bits: u32) -> bool {
        let wrong = |all, value: u32| all | u32::from(value > last) | (value & low_bits);
        values.into_iter().fold(0, wrong) == 0
    }

    /// For each lane of `mask`, the element of `SIZE` bytes (at most 4) at its offset from `start`.
    /// `None` if the level has no quicker way than lane by lane.
    ///
    /// # Safety
    /// Every lane's element, even an inactive one's, must be aligned and within one live allocation.
    /// Its offset must be at most 2³¹ − 4, since a gather takes offsets as signed. Other threads
    /// may be writing it.
    #[inline(always)]
    unsafe fn gather<const SIZE: u32>(
        _start: *mut u8,
        _: Row<u32>,
        _mask: u32,
    ) -> Option<Row<u32>> {
        None
    }

    /// Writes the words of those lanes of `mask` that it can write together, and gives the rest.
    ///
    /// # Safety
    /// As for [`gather`](Self::gather).
    #[inline(always)]
    unsafe fn store_runs(_start: *mut u8, _offsets: Row<u32>, _words: Row<u32>, mask: u32) -> u32 {
        mask
    }
}

/// What the compilation target is sure to have.
pub struct Portable;

impl Level for Portable {
    const HAS_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

    fn handler<K: Kernel>() -> Handler {
        Handler(K::run::<Self>)
    }
}

/// The value of a closure type that captures nothing. It lets a kernel, which is only a type,
/// be made from a closure.
///
/// That would be unsound for a type whose values prove something, or that has none. So each kernel
/// that calls this is private, and is named only by a function that takes the closure itself.
#[inline(always)]
pub fn stateless<F: Copy + 'static>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: the type has no bytes, a value of it has existed, and values may be copied freely.
    unsafe { std::mem::zeroed() }
}
