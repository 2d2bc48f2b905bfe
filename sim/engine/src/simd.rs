//! The sets of vector instructions that the engine is compiled for.

/// A set of vector instructions that this machine has. Results are the same with each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(());

impl Simd {
    /// The sets that this machine has, the fastest last.
    pub fn available() -> Vec<Self> {
        vec![Self(())]
    }

    pub fn best() -> Self {
        Self(())
    }

    /// "portable", "neon", "avx2" or "avx512".
    pub fn name(self) -> &'static str {
        "portable"
    }
}
