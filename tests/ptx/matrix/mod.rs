//! The tensor cores: every shape and type, against a plain product of random matrices.

mod kernel;
mod layouts;
mod mma;
mod numbers;
mod rules;
mod wgmma;
mod wmma;
