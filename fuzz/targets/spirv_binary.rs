//! Binary SPIR-V, by way of its disassembly.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(Ok(text)) = warpstep_spirv::disassemble(bytes) {
        warpstep_fuzz::decode_spirv(text.as_bytes());
    }
});
