//! Gives each value that dies within its piece a register of its own.
//!
//! That is every write but the last in the piece, and every write that no later
//! piece reads. Such a value can then live in the pool, and has a single definition, which
//! is what the other passes need.

use warpstep_uop::{IdVec, Operand, Reg, Terminator, Uop};

use crate::plan::code::{Code, End};
use crate::plan::liveness::Liveness;

pub fn separate_local_values(code: &mut Code, liveness: &Liveness) {
    let mut last_write = code.widths.side_table(0);
    let mut is_result = code.widths.side_table(false);
    code.function.result_registers().for_each(|reg| is_result[reg] = true);
    let mut current: IdVec<Reg, Reg> = code.widths.ids().collect();
    let mut renamed = Vec::new();
    for (number, piece) in code.pieces.iter_mut().enumerate() {
        for (index, item) in piece.items.iter().enumerate() {
            item.uop.dst.iter().for_each(|&reg| last_write[reg] = index);
        }
        // An action's lanes may keep the old value of its destination, so that must be in place.
        let kept = piece.end_writes().to_vec();
        for (index, item) in piece.items.iter_mut().enumerate() {
            replace_reads(&mut item.uop, &current);
            for reg in &mut item.uop.dst {
                let escapes = liveness.escapes.contains(&(*reg, number))
                    || is_result[*reg]
                    || kept.contains(reg);
                let stays = escapes && last_write[*reg] == index;
                current[*reg] = if stays { *reg } else { code.widths.push(code.widths[*reg]) };
                renamed.push(*reg);
                *reg = current[*reg];
            }
        }
        match &mut piece.end {
            End::Action(uop) => replace_reads(uop, &current),
            End::Terminator { terminator: Terminator::Branch { condition, .. }, .. } => {
                condition.reg = current[condition.reg];
            }
            End::Terminator { terminator: Terminator::Switch { value, .. }, .. } => {
                *value = current[*value]
            }
            _ => {}
        }
        renamed.drain(..).for_each(|reg| current[reg] = reg);
    }
}

fn replace_reads(uop: &mut Uop, current: &IdVec<Reg, Reg>) {
    for source in &mut uop.src {
        if let Operand::Reg(reg) = source {
            *reg = current[*reg];
        }
    }
    if let Some(guard) = &mut uop.guard {
        guard.reg = current[guard.reg];
    }
}
