//! What each instruction computes, from the definitions in the PTX manual.
//!
//! A family of instructions is a file of tables, in the notation that `table` describes.

mod bits;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod narrow;
mod soft_float;
mod table;
mod value;
mod video;
mod warp;
