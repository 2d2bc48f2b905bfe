//! Removes what no access, action or branch depends on.
//!
//! Loads stay even when nothing reads their result, because they can fault.

use warpstep_uop::{IdVec, Op, Reg, Uop};

use crate::plan::code::Code;

pub fn remove_dead_code(code: &mut Code) {
    let is_needed = needed(code);
    for piece in &mut code.pieces {
        piece.items.retain_mut(|item| {
            let uop = &mut item.uop;
            let is_used = uop.dst.iter().any(|&reg| is_needed[reg]);
            if matches!(uop.op, Op::Atomic(..)) && !is_used {
                uop.dst.clear();
            }
            is_used || must_run(uop)
        });
    }
}

fn must_run(uop: &Uop) -> bool {
    uop.op.has_effect() || matches!(uop.op, Op::Load(_))
}

fn needed(code: &Code) -> IdVec<Reg, bool> {
    let mut pending = Vec::new();
    // The definitions of each register, as a list threaded through one vector.
    let mut last_definition = code.widths.side_table(None);
    let mut definitions: Vec<(&Uop, Option<usize>)> = Vec::new();
    for piece in &code.pieces {
        code.end_reads(piece, |reg| pending.push(reg));
        for item in &piece.items {
            match item.uop.dst.first() {
                Some(&reg) if !must_run(&item.uop) => {
                    let previous = last_definition[reg].replace(definitions.len());
                    definitions.push((&item.uop, previous));
                }
                _ => pending.extend(item.uop.reads()),
            }
        }
    }
    let mut is_needed = code.widths.side_table(false);
    while let Some(reg) = pending.pop() {
        is_needed[reg] = true;
        let mut next = last_definition[reg].take();
        while let Some((uop, previous)) = next.map(|index| definitions[index]) {
            pending.extend(uop.reads());
            next = previous;
        }
    }
    is_needed
}
