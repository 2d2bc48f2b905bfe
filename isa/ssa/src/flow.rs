//! Phis, as parallel copies on the edges that lead to them.
//!
//! Each scalar of a phi has a hidden register. A block fills those of all its successors just
//! before its branch, as no instruction, and the phi is an instruction that takes its value from
//! there. Since nothing else reads them, phis that swap need no care and critical edges no
//! splitting. So the graph stays the source's own, and a named register changes only where the
//! source says.

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_uop::{BlockId, Builder, Function, Id, Op, Operand, Reg, Uop};

/// The blocks and phis of a function that is being built.
///
/// A decoder gets a block from [`Builder::new_block`] for each of the source's, begins it with
/// [`start`](Self::start), and ends it with [`Builder::terminate`], straight to its targets. It may
/// start blocks of its own on the builder, which count as part of the source's block in hand.
#[derive(Debug, Default)]
pub struct Flow {
    /// The source's blocks in order, each with the final number of its first part.
    starts: Vec<(BlockId, BlockId)>,
    edges: FxHashMap<(BlockId, BlockId), Vec<(Reg, Operand)>>,
    /// For each register of a phi, the one that its value arrives in.
    hidden: FxHashMap<Reg, Reg>,
}

impl Flow {
    /// Goes on in a block of the source.
    pub fn start(&mut self, builder: &mut Builder, block: BlockId, label: Option<&str>) {
        builder.start(block, label);
        self.starts.push((block, BlockId::from_index(builder.function.blocks.len())));
    }

    /// Makes the instruction in hand the phi whose result is in `registers`.
    pub fn phi(&mut self, builder: &mut Builder, registers: &[Reg]) {
        for &reg in registers {
            let width = builder.width(reg);
            let hidden = builder.temporary(width);
            self.hidden.insert(reg, hidden);
            builder.emit(Op::Mov, width.unsigned(), &[reg], &[hidden.into()]);
        }
    }

    /// Gives a phi of the block `to` its value for lanes that come from the block `from`.
    ///
    /// This can be said at any time, and more than once. It emits nothing, so the value must be
    /// in its operands by the end of `from`.
    pub fn incoming(&mut self, from: BlockId, to: BlockId, registers: &[Reg], value: &[Operand]) {
        let moves = registers.iter().copied().zip(value.iter().copied());
        self.edges.entry((from, to)).or_default().extend(moves);
    }

    /// As [`Builder::finish`], with the copies put in.
    ///
    /// # Errors
    /// Gives a block that is a target but was never started.
    pub fn finish(self, mut builder: Builder) -> Result<Function, BlockId> {
        builder.begin_implicit();
        let inst = builder.inst();
        let mut function = builder.finish()?;
        for (id, block) in function.blocks.ids().zip(function.blocks.values_mut()) {
            let Some(&(from, _)) = self.around(id) else { continue };
            let mut seen = FxHashSet::default();
            let targets = block.terminator.successors().into_iter().filter(|&to| seen.insert(to));
            let edges = targets.filter_map(|target| {
                let &(to, _) = self.around(target).filter(|start| start.1 == target)?;
                self.edges.get(&(from, to))
            });
            block.uops.extend(edges.flatten().filter_map(|&(reg, value)| {
                let ty = function.registers[reg].width.unsigned();
                Some(Uop::new(inst, Op::Mov, ty, &[*self.hidden.get(&reg)?], &[value]))
            }));
        }
        Ok(function)
    }

    /// The source's block that a finished block is a part of.
    fn around(&self, block: BlockId) -> Option<&(BlockId, BlockId)> {
        self.starts[..self.starts.partition_point(|start| start.1 <= block)].last()
    }
}
