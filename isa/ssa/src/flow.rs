//! Phis, as parallel copies on the edges that lead to them.
//!
//! The copies stand before the branch, each guarded by the condition of its edge. That serves for
//! critical edges too, so the graph stays the source's own.

use rustc_hash::{FxHashMap, FxHashSet};
use warpstep_uop::{
    BlockId, Builder, Function, Guard, Id, InstId, Op, Operand, Reg, Register, Relation,
    Terminator, Type, Uop, Width,
};

type Moves = Vec<(Reg, Operand)>;

/// The blocks and phis of a function that is being built.
///
/// A decoder gets a block from [`Builder::new_block`] for each of the source's, begins it with
/// [`start`](Self::start), and ends it with [`Builder::terminate`], straight to its targets. It may
/// start blocks of its own on the builder, which count as part of the source's block in hand.
#[derive(Debug, Default)]
pub struct Flow {
    /// The source's blocks in order, each with the final number of its first part.
    starts: Vec<(BlockId, BlockId)>,
    edges: FxHashMap<(BlockId, BlockId), Moves>,
}

impl Flow {
    /// Goes on in a block of the source.
    pub fn start(&mut self, builder: &mut Builder, block: BlockId, label: Option<&str>) {
        builder.start(block, label);
        self.starts.push((block, BlockId::from_index(builder.function.blocks.len())));
    }

    /// Makes the instruction in hand the phi whose result is in `registers`.
    pub fn phi(&self, builder: &mut Builder, registers: &[Reg]) {
        for &reg in registers {
            builder.emit(Op::Mov, builder.width(reg).unsigned(), &[reg], &[reg.into()]);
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
    pub fn finish(mut self, mut builder: Builder) -> Result<Function, BlockId> {
        builder.begin_implicit();
        let inst = builder.inst();
        let mut function = builder.finish()?;
        for moves in self.edges.values_mut() {
            let mut seen = FxHashSet::default();
            moves.retain(|&(to, from)| seen.insert(to) && from != to.into());
        }
        for block in function.blocks.ids() {
            let Some(&(from, _)) = self.around(block) else { continue };
            let mut targets = function.blocks[block].terminator.successors();
            targets.sort_unstable();
            targets.dedup();
            let edges = targets.into_iter().filter_map(|target| {
                let &(to, _) = self.around(target).filter(|start| start.1 == target)?;
                Some((target, self.edges.get(&(from, to)).filter(|moves| !moves.is_empty())?))
            });
            Copier { function: &mut function, block, inst }.edges(&edges.collect::<Vec<_>>());
        }
        Ok(function)
    }

    /// The source's block that a finished block is a part of.
    fn around(&self, block: BlockId) -> Option<&(BlockId, BlockId)> {
        self.starts[..self.starts.partition_point(|start| start.1 <= block)].last()
    }
}

/// Appends copies to a finished block.
struct Copier<'a> {
    function: &'a mut Function,
    block: BlockId,
    inst: InstId,
}

impl Copier<'_> {
    fn edges(&mut self, edges: &[(BlockId, &Moves)]) {
        let mut terminator = self.function.blocks[self.block].terminator.clone();
        if let Terminator::Branch { condition: Guard { reg, .. }, .. }
        | Terminator::Switch { value: reg, .. } = &mut terminator
            && edges.iter().any(|(_, moves)| moves.iter().any(|(to, _)| to == reg))
        {
            *reg = self.saved(*reg);
        }
        for &(target, moves) in edges {
            let guard = self.condition(&terminator, target);
            self.copy(moves, guard);
        }
        self.function.blocks[self.block].terminator = terminator;
    }

    /// What holds in the lanes that go to `target`.
    fn condition(&mut self, terminator: &Terminator, target: BlockId) -> Option<Guard> {
        match *terminator {
            Terminator::Branch { condition, taken, fallthrough } if taken != fallthrough => {
                Some(Guard { negated: condition.negated ^ (target != taken), ..condition })
            }
            Terminator::Switch { value, ref cases, default } => {
                let negated = target == default;
                let mut any = None;
                for &(case, _) in cases.iter().filter(|case| (case.1 == target) != negated) {
                    let matches = self.equals(value, case);
                    any = Some(any.map_or(matches, |any: Reg| {
                        self.value(Op::Or, Type::Pred, &[any.into(), matches.into()])
                    }));
                }
                any.map(|reg| Guard { reg, negated })
            }
            _ => None,
        }
    }

    fn equals(&mut self, value: Reg, case: u64) -> Reg {
        match self.function.registers[value].width {
            Width::B1 => self.value(Op::Xor, Type::Pred, &[value.into(), Operand::Imm(!case & 1)]),
            width => {
                let sources = [value.into(), Operand::Imm(case)];
                self.value(Op::Compare(Relation::EQUAL), width.unsigned(), &sources)
            }
        }
    }

    /// Makes the moves as if all at once.
    fn copy(&mut self, moves: &Moves, guard: Option<Guard>) {
        let mut overwritten = FxHashSet::default();
        let mut moves = moves.clone();
        for (to, from) in &mut moves {
            if let Some(reg) = from.reg().filter(|reg| overwritten.contains(reg)) {
                *from = self.saved(reg).into();
            }
            overwritten.insert(*to);
        }
        for (to, from) in moves {
            let ty = self.function.registers[to].width.unsigned();
            let uop = Uop { guard, ..Uop::new(self.inst, Op::Mov, ty, &[to], &[from]) };
            self.function.blocks[self.block].uops.push(uop);
        }
    }

    fn saved(&mut self, reg: Reg) -> Reg {
        self.value(Op::Mov, self.function.registers[reg].width.unsigned(), &[reg.into()])
    }

    fn value(&mut self, op: Op, ty: Type, sources: &[Operand]) -> Reg {
        let width = op.result_width(ty);
        let result = self.function.registers.push(Register { width, name: None, call: None });
        self.function.blocks[self.block].uops.push(Uop::new(self.inst, op, ty, &[result], sources));
        result
    }
}
