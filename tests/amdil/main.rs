//! What each IL instruction computes. No hardware has checked these: see `docs/amdil.md`.
//!
//! A family of instructions is a file of tables, in the notation that `table` describes.

#[path = "../common/mod.rs"]
mod common;
mod control;
mod double;
mod float;
mod integer;
mod machine;
mod memory;
mod operands;
mod random_flow;
mod table;
