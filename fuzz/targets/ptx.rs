//! PTX.

#![no_main]

warpstep_fuzz::takes_text!();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpstep_fuzz::decode(bytes, warpstep_ptx::decode));
