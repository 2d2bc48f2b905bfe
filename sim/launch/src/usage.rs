//! Guesses what a parameter is from how its function uses it, since a declaration such as `.b64`
//! may stand for a pointer, an integer or a float.

use warpstep_uop::{
    Function, IdVec, Module, Op, Operand, Param, Passing, Reg, Space, Symbol, Type, Uop,
};

use crate::ElementType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// With the type of what it points to, if an access shows it.
    Pointer(Option<ElementType>),
    Float,
    Integer,
}

/// A guess for each parameter.
pub(crate) fn guess(module: &Module, function: &Function) -> Vec<Usage> {
    let mut writers = function.registers.side_table(Vec::new());
    for uop in function.uops() {
        uop.dst.iter().for_each(|&reg| writers[reg].push(uop));
    }
    let mut loaded = module.variables.side_table(Vec::new());
    for uop in function.uops().filter(|uop| matches!(uop.op, Op::Load(_))) {
        if let Some(&Operand::Address(Symbol::Variable(id))) = uop.src.first() {
            loaded[id].extend(&uop.dst);
        }
    }
    let seeds = |of: fn(&Uop) -> Vec<Reg>| function.uops().flat_map(of).map(|reg| (reg, ()));
    let floats = trace_back(&writers, seeds(float_registers), copied);
    let counts = trace_back(&writers, seeds(counting_registers), copied);
    let accesses = function.uops().filter_map(|uop| pointee(uop, &floats));
    let pointers = trace_back(&writers, accesses, bases);

    let guess_one = |param: &Param| {
        let registers = match &param.passing {
            Passing::Memory(id) => &loaded[*id],
            Passing::Registers(registers) => registers,
        };
        let any =
            |marks: &IdVec<Reg, Option<()>>| registers.iter().any(|&reg| marks[reg].is_some());
        let pointee = registers.iter().find_map(|&reg| pointers[reg]);
        let holds_address = param.size == module.target.address_width.bytes();
        match param.scalar {
            Some(ty) if ty.is_float() => Usage::Float,
            _ if holds_address && pointee.is_some() => Usage::Pointer(pointee),
            _ if (param.untyped || param.scalar.is_none()) && any(&floats) => Usage::Float,
            // Most 64-bit values that are only passed on are pointers.
            Some(_) if holds_address && param.size == 8 && !any(&counts) => Usage::Pointer(None),
            _ => Usage::Integer,
        }
    };
    function.params.iter().map(guess_one).collect()
}

/// The type that a macro's name gives to an input: `__ldexp_f32i32` takes an `F32` and then an
/// `I32`. The last type holds for any further inputs, and counts as in `_v4f32` are passed over.
pub(crate) fn named_type(name: &str, input: usize) -> Option<ElementType> {
    let types = |part: &str| {
        let mut rest = part.trim_start_matches(|c: char| c == 'v' || c.is_ascii_digit());
        let mut types = Vec::new();
        while !rest.is_empty() {
            let prefix =
                |ty: ElementType| Some((ty, rest.strip_prefix(&ty.to_string().to_lowercase())?));
            let (ty, after) = ElementType::ALL.into_iter().find_map(prefix)?;
            types.push(ty);
            rest = after;
        }
        types.get(input).or(types.last()).copied()
    };
    name.rsplit('_').find_map(types)
}

/// Marks the seeds, and every register that reaches one through the operands that `through` picks.
fn trace_back<T: Copy>(
    writers: &IdVec<Reg, Vec<&Uop>>,
    seeds: impl Iterator<Item = (Reg, T)>,
    through: fn(&Uop) -> &[Operand],
) -> IdVec<Reg, Option<T>> {
    let mut marks = writers.side_table(None);
    for (seed, mark) in seeds {
        let mut pending = vec![seed];
        while let Some(reg) = pending.pop() {
            if marks[reg].is_none() {
                marks[reg] = Some(mark);
                pending.extend(writers[reg].iter().flat_map(|uop| registers(through(uop))));
            }
        }
    }
    marks
}

fn registers(operands: &[Operand]) -> impl Iterator<Item = Reg> {
    operands.iter().filter_map(|operand| operand.reg())
}

/// The operands that a micro-op passes on unchanged.
fn copied(uop: &Uop) -> &[Operand] {
    match uop.op {
        Op::Mov => &uop.src,
        Op::Select => &uop.src[1..],
        _ => &[],
    }
}

/// The operands that may be the base of the address that a micro-op computes.
fn bases(uop: &Uop) -> &[Operand] {
    match uop.op {
        Op::Add | Op::ToGeneric(_) | Op::FromGeneric(_) => &uop.src,
        Op::Sub => &uop.src[..1],
        Op::MulAdd => &uop.src[2..],
        _ => copied(uop),
    }
}

fn float_registers(uop: &Uop) -> Vec<Reg> {
    let source_type = if let Op::Convert { from } = uop.op { from } else { uop.ty };
    let values = &uop.src[usize::from(uop.op.access().is_some())..];
    let read = registers(values).filter(|_| source_type.is_float());
    read.chain(uop.dst.iter().copied().filter(|_| uop.ty.is_float())).collect()
}

/// The registers of arithmetic that nobody does on a pointer.
fn counting_registers(uop: &Uop) -> Vec<Reg> {
    let counts = uop.op.is_pure() && bases(uop).is_empty() || uop.op == Op::MulAdd;
    registers(&uop.src).filter(|_| counts).collect()
}

/// The address register of an access to a buffer, and the type that it finds there.
fn pointee(uop: &Uop, floats: &IdVec<Reg, Option<()>>) -> Option<(Reg, ElementType)> {
    uop.op.access().filter(|access| matches!(access.space, Space::Global | Space::Generic))?;
    let mut values = registers(&uop.src[1..]).chain(uop.dst.iter().copied());
    let size = uop.ty.width().bytes() as usize;
    let float = values.any(|reg| floats[reg].is_some()) || uop.ty.is_float();
    let ty = ElementType::float(size).filter(|_| float).unwrap_or(element_type(uop.ty));
    Some((uop.src[0].reg()?, ty))
}

pub(crate) fn element_type(ty: Type) -> ElementType {
    match ty {
        Type::F16 => ElementType::F16,
        Type::Bf16 => ElementType::BF16,
        Type::Pred | Type::U8 | Type::E4m3 | Type::E5m2 => ElementType::U8,
        Type::U16 => ElementType::U16,
        Type::U32 => ElementType::U32,
        Type::U64 => ElementType::U64,
        Type::S8 => ElementType::I8,
        Type::S16 => ElementType::I16,
        Type::S32 => ElementType::I32,
        Type::S64 => ElementType::I64,
        Type::F32 => ElementType::F32,
        Type::F64 => ElementType::F64,
    }
}
