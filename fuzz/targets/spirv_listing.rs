//! SPIR-V as glslang lists it. Only its seeds set this apart from `spirv_text`.

#![no_main]

warpstep_fuzz::takes_text!();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpstep_fuzz::decode_spirv(bytes));
