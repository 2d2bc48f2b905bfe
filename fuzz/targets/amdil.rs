//! AMD IL, in all its containers.

#![no_main]

use warpstep_amdil::{Wanted, decode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpstep_fuzz::decode(bytes, |source| decode(source, Wanted::Everything));
});
