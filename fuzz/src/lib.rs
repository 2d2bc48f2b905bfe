//! What the fuzz targets share.

use std::sync::Arc;

use warpstep_uop::{Diagnostic, Module, Source};

/// Decodes text, and words the errors as the commands would.
pub fn decode(bytes: &[u8], decoder: impl FnOnce(Arc<Source>) -> Result<Module, Vec<Diagnostic>>) {
    let source = Arc::new(Source::new("input", String::from_utf8_lossy(bytes)));
    if let Err(diagnostics) = decoder(Arc::clone(&source)) {
        assert!(!diagnostics.is_empty(), "a refusal says why");
        for diagnostic in diagnostics.iter().take(4) {
            diagnostic.render(&source, false);
        }
    }
}

pub fn decode_spirv(text: &[u8]) {
    decode(text, |source| warpstep_spirv::decode(source, &[]));
}
