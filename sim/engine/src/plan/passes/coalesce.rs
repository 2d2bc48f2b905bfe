//! Turns `t = op …; r = t` into `r = op …`, which compilers leave at the foot of every loop.
//!
//! That is sound when the move is the only read of `t`, in the piece that defines it, and `r` is
//! neither read nor written between the two.

use warpstep_uop::{Op, Operand};

use crate::plan::code::Code;

pub fn coalesce_moves(code: &mut Code) {
    let mut reads = code.widths.side_table(0u32);
    for piece in &code.pieces {
        piece.items.iter().flat_map(|item| item.uop.reads()).for_each(|reg| reads[reg] += 1);
        code.end_reads(piece, |reg| reads[reg] += 1);
    }
    // Both hold a piece and an item, and are stale when the piece is another.
    let mut defined_at = code.widths.side_table(None::<(usize, usize)>);
    let mut touched_at = code.widths.side_table(None);
    for (number, piece) in code.pieces.iter_mut().enumerate() {
        for index in 0..piece.items.len() {
            let uop = &piece.items[index].uop;
            let mut at = (number, index);
            if let (Op::Mov, &[result], &[Operand::Reg(value)]) =
                (uop.op, &uop.dst[..], &uop.src[..])
                && let Some(definition @ (defining_piece, defining_item)) = defined_at[value]
                && defining_piece == number
                && reads[value] == 1
                && touched_at[result] <= Some(definition)
                && piece.items[defining_item].uop.dst[..] == [value]
            {
                piece.items[defining_item].uop.dst[0] = result;
                piece.items[index].uop.op = Op::Nop;
                at = definition;
            }
            let uop = &piece.items[index].uop;
            uop.reads().for_each(|reg| touched_at[reg] = Some((number, index)));
            for &reg in &uop.dst {
                (defined_at[reg], touched_at[reg]) = (Some(at), Some((number, index)));
            }
        }
        piece.items.retain(|item| item.uop.op != Op::Nop);
    }
}
