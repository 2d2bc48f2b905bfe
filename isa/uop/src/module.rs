//! Modules, functions, blocks and variables.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{
    BlockId, FuncId, Guard, IdVec, InstId, Op, Operand, OriginId, Reg, Source, Space, Span, Symbol,
    Type, Uop, VarId, Width,
};

/// A decoded program.
#[derive(Clone, Debug)]
pub struct Module {
    /// The text that every [`Span`] points into.
    pub source: Arc<Source>,
    pub target: Target,
    pub functions: IdVec<FuncId, Function>,
    pub variables: IdVec<VarId, Variable>,
    pub origins: IdVec<OriginId, Origin>,
    /// The instructions that are valid but not simulated.
    pub unsupported: Vec<Unsupported>,
}

impl Module {
    /// A module with nothing in it yet.
    pub fn new(source: Arc<Source>, target: Target) -> Self {
        Self {
            source,
            target,
            functions: IdVec::default(),
            variables: IdVec::default(),
            origins: IdVec::default(),
            unsupported: Vec::new(),
        }
    }

    pub fn function_named(&self, name: &str) -> Option<FuncId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }

    /// Where an instruction came from in the high-level source: its own line first, then each
    /// call that it was inlined at, outward.
    pub fn origins_of(&self, inst: &Inst) -> impl Iterator<Item = &Origin> {
        let first = inst.origin.map(|id| &self.origins[id]);
        std::iter::successors(first, |origin| origin.inlined_at.map(|id| &self.origins[id]))
    }

    /// `root` and everything that it can call or address, each once, in the order of discovery.
    pub fn reachable_from(&self, root: FuncId) -> Vec<Symbol> {
        let mut found = vec![Symbol::Function(root)];
        let mut seen: std::collections::HashSet<_> = found.iter().copied().collect();
        let mut next = 0;
        while let Some(&symbol) = found.get(next) {
            next += 1;
            let is_new = |symbol: &Symbol| seen.insert(*symbol);
            match symbol {
                Symbol::Function(id) => found.extend(self.functions[id].symbols().filter(is_new)),
                Symbol::Variable(id) => {
                    let relocations = self.variables[id].relocations.iter();
                    found.extend(relocations.map(|relocation| relocation.symbol).filter(is_new));
                }
            }
        }
        found
    }
}

/// The machine that a program was written for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// For people, as in "PTX 8.5, sm_80".
    pub description: String,
    /// The size of a generic address: 32 or 64 bits.
    pub address_width: Width,
    /// Lanes in a warp: a power of two up to 64.
    pub warp_size: u32,
    /// Whether a split that waits lets the rest of its warp run. If not, splits run in the strict
    /// order of a stack, and a warp arrives at a barrier as soon as any of its lanes does.
    pub independent_lanes: bool,
}

/// A kernel, or a function that kernels call.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// The name, where it is defined.
    pub span: Span,
    pub kind: FunctionKind,
    pub params: Vec<Param>,
    /// Always passed in registers.
    pub results: Vec<Param>,
    /// The only block size that it may be launched with.
    pub block_size: Option<[u32; 3]>,
    /// The most threads that a block may have.
    pub max_threads: Option<u32>,
    pub registers: IdVec<Reg, Register>,
    /// In the order of the source. Empty if the function is only declared.
    pub blocks: IdVec<BlockId, Block>,
    pub insts: IdVec<InstId, Inst>,
}

impl Function {
    /// A function with no parameters and no body yet.
    pub fn new(name: impl Into<String>, span: Span, kind: FunctionKind) -> Self {
        Self {
            name: name.into(),
            span,
            kind,
            params: Vec::new(),
            results: Vec::new(),
            block_size: None,
            max_threads: None,
            registers: IdVec::default(),
            blocks: IdVec::default(),
            insts: IdVec::default(),
        }
    }

    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn uops(&self) -> impl Iterator<Item = &Uop> {
        self.blocks.values().flat_map(|block| &block.uops)
    }

    /// The registers that a call's arguments arrive in.
    pub fn param_registers(&self) -> impl Iterator<Item = Reg> {
        self.params.iter().flat_map(Param::registers).copied()
    }

    /// The registers that a call's results are taken from.
    pub fn result_registers(&self) -> impl Iterator<Item = Reg> {
        self.results.iter().flat_map(Param::registers).copied()
    }

    /// The direct calls, each with its callee.
    pub fn calls(&self) -> impl Iterator<Item = (InstId, FuncId)> {
        self.uops().filter_map(|uop| match (uop.op, uop.src.first()) {
            (Op::Call, Some(&Operand::Address(Symbol::Function(id)))) => Some((uop.inst, id)),
            _ => None,
        })
    }

    fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.uops().flat_map(|uop| &uop.src).filter_map(|operand| match operand {
            Operand::Address(symbol) => Some(*symbol),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// An entry point.
    Kernel,
    /// Called by other code.
    Device,
}

/// A parameter or result, as the source declares it.
#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub name: String,
    /// In the source's own words, as in ".u64" or ".b8[40]".
    pub type_name: String,
    /// `None` for an aggregate. Unsigned where the source gives only a width.
    pub scalar: Option<Type>,
    /// Whether the source gives only a width, so that the value may as well be a float.
    pub untyped: bool,
    pub size: u32,
    pub passing: Passing,
}

impl Param {
    pub fn registers(&self) -> &[Reg] {
        match &self.passing {
            Passing::Registers(registers) => registers,
            Passing::Memory(_) => &[],
        }
    }
}

/// Where a parameter's bytes are.
#[derive(Clone, Debug, PartialEq)]
pub enum Passing {
    /// In a variable of [`Space::Param`]. Only for kernels.
    Memory(VarId),
    /// Spread over these registers in order, little-endian; the last may have room to spare.
    Registers(Vec<Reg>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    pub width: Width,
    /// The source's name for it. `None` for a decoder's temporary.
    pub name: Option<Box<str>>,
}

/// Micro-ops that run in order, and the way on from them.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub label: Option<Box<str>>,
    pub uops: Vec<Uop>,
    pub terminator: Terminator,
    /// The source instruction that the terminator is a part of.
    pub terminator_inst: InstId,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Terminator {
    Jump(BlockId),
    Branch {
        condition: Guard,
        taken: BlockId,
        fallthrough: BlockId,
    },
    /// Goes to the block of the first case that equals the integer `value`.
    Switch {
        value: Reg,
        cases: Vec<(u64, BlockId)>,
        default: BlockId,
    },
    /// Returns to the caller or, if there is none, ends the thread.
    Return,
    /// Ends the thread.
    Exit,
    /// Stops the run with a fault, for this reason.
    Trap(&'static str),
}

impl Terminator {
    /// Each target in order, the fall-through or default last. A block may come more than once.
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        match self {
            Self::Jump(target) => SmallVec::from_slice(&[*target]),
            Self::Branch { taken, fallthrough, .. } => [*taken, *fallthrough].into(),
            Self::Switch { cases, default, .. } => {
                cases.iter().map(|&(_, target)| target).chain([*default]).collect()
            }
            Self::Return | Self::Exit | Self::Trap(_) => SmallVec::new(),
        }
    }

    /// Replaces each target.
    pub fn retarget(&mut self, mut map: impl FnMut(BlockId) -> BlockId) {
        let mut replace = |target: &mut BlockId| *target = map(*target);
        match self {
            Self::Jump(target) => replace(target),
            Self::Branch { taken, fallthrough, .. } => {
                [taken, fallthrough].into_iter().for_each(replace);
            }
            Self::Switch { cases, default, .. } => {
                cases.iter_mut().map(|(_, target)| target).chain([default]).for_each(replace);
            }
            Self::Return | Self::Exit | Self::Trap(_) => {}
        }
    }

    /// The register that chooses the way on.
    pub fn reads(&self) -> Option<Reg> {
        match self {
            Self::Branch { condition, .. } => Some(condition.reg),
            Self::Switch { value, .. } => Some(*value),
            _ => None,
        }
    }
}

/// An instruction of the source program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inst {
    pub span: Span,
    pub origin: Option<OriginId>,
    /// Work that the source implies but does not spell out, such as falling into the next block.
    /// It is neither counted nor observed; its span only says where to point at a fault.
    pub implicit: bool,
}

/// A place in the source that a program was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: u32,
    /// 0 when unknown.
    pub column: u32,
    /// The call that this code was inlined at: always an earlier entry of the table.
    pub inlined_at: Option<OriginId>,
}

/// Memory that the program declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub space: Space,
    /// `None` if the launch decides: by its dynamic shared memory, or by the buffer that it binds.
    pub size: Option<u64>,
    /// A power of two.
    pub align: u32,
    /// The function that declares it. Each call of that function has its own local variables.
    pub owner: Option<FuncId>,
    /// Defined elsewhere, so a launch that uses a global or constant one must bind it.
    pub external: bool,
    /// Its first bytes; the rest are zero.
    pub init: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// An address in a variable's first contents: `(address + addend) >> shift`, in `size` bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relocation {
    pub offset: u64,
    pub size: u8,
    pub shift: u8,
    pub symbol: Symbol,
    pub addend: i64,
    /// Whether the address is generic, rather than in the symbol's own space.
    pub generic: bool,
}

/// An instruction that is valid but not simulated.
#[derive(Clone, Debug, PartialEq)]
pub struct Unsupported {
    pub span: Span,
    /// What is missing, to go before "is not simulated yet", as in "`mma`".
    pub what: String,
}
