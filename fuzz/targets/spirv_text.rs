//! SPIR-V as `spirv-dis` writes it.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpstep_fuzz::decode_spirv(bytes));
