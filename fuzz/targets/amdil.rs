//! AMD IL, in all its containers.

#![no_main]

use warpstep_amdil::{Wanted, decode};

warpstep_fuzz::takes_text!();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpstep_fuzz::decode(bytes, |source| decode(source, Wanted::Everything));
});
