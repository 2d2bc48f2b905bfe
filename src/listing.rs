//! A function's source instructions, as listings show them.

use warpstep_uop::{Function, InstId, Module};

/// An instruction's text on one line, or `None` for work that the source only implies.
pub fn instruction(module: &Module, function: &Function, inst: InstId) -> Option<String> {
    let inst = &function.insts[inst];
    let words: Vec<_> = module.source.slice(inst.span).split_whitespace().collect();
    (!inst.implicit).then(|| words.join(" "))
}
