//! Decodes PTX into micro-ops.

use std::sync::Arc;

use warpstep_uop::{Diagnostic, Module, Source};

/// Whether a text looks like PTX.
pub fn recognises(_text: &str) -> bool {
    todo!()
}

/// Decodes and verifies a module.
///
/// # Errors
/// Every error found, in the order of the text.
pub fn decode(_source: Arc<Source>) -> Result<Module, Vec<Diagnostic>> {
    todo!()
}
