//! A function's source instructions, as listings show them.

use warpstep_uop::{Function, InstId, Module, text};

/// An instruction's text on one line, or `None` for work that the source only implies.
pub fn instruction(module: &Module, function: &Function, inst: InstId) -> Option<String> {
    let inst = &function.insts[inst];
    let words: Vec<_> = module.source.slice(inst.span).split_whitespace().collect();
    (!inst.implicit).then(|| if words.is_empty() { text::MISSING.into() } else { words.join(" ") })
}

/// The word at a byte offset in a slot of 16-byte elements, as in `cb1[2].x`.
pub fn component(slot: &str, offset: u64) -> String {
    format!("{slot}[{}].{}", offset / 16, ['x', 'y', 'z', 'w'][(offset % 16 / 4) as usize])
}
