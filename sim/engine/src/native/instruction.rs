//! The vector instructions that a graph can have, and their encodings.
//!
//! The assembler does everything else, but its tables are wrong for several of these, among them
//! `vcmpps`, `vblendvps`, `vpsrlq` and `vfmadd231pd`. They all have one form, so it is written
//! here.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, VecAssembler};

pub type Assembler = VecAssembler<X64Relocation>;

/// A vector register, or memory at an offset from a general one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Register(u8),
    Memory(u8, i32),
}

/// Where an instruction's operands go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Binary,
    BinaryWithImmediate,
    /// It adds a product to its destination, which must hold its third operand.
    Accumulating,
    /// It has a third register.
    Blending,
    Unary,
    UnaryWithImmediate,
    /// With an immediate, and these three more bits of opcode.
    Shifting(u8),
    /// With an immediate, and its two registers the other way round.
    Extracting,
}

/// An opcode as Intel's manual writes it: the prefix, the map, whether `W` is set, and the byte.
struct Opcode(u8, u16, bool, u8);

macro_rules! instructions {
    ($($name:ident: $form:expr, $prefix:literal $map:literal $opcode:literal $(W $w:literal)?;)*) => {
        /// Those with no width in their names work on words, or on f32s.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Instruction {
            $($name,)*
        }

        impl Instruction {
            fn encoding(self) -> (Form, Opcode) {
                use Form::*;
                match self {
                    $(Self::$name => ($form, Opcode($prefix, $map, [$($w,)? 0][0] == 1, $opcode)),)*
                }
            }
        }
    };
}

instructions! {
    And: Binary, 0x66 0x0f 0xdb;
    AndNot: Binary, 0x66 0x0f 0xdf;
    Or: Binary, 0x66 0x0f 0xeb;
    Xor: Binary, 0x66 0x0f 0xef;
    Add: Binary, 0x66 0x0f 0xfe;
    Sub: Binary, 0x66 0x0f 0xfa;
    Mul: Binary, 0x66 0x0f38 0x40;
    Abs: Unary, 0x66 0x0f38 0x1e;
    Add64: Binary, 0x66 0x0f 0xd4;
    Sub64: Binary, 0x66 0x0f 0xfb;
    MulUnsignedWide: Binary, 0x66 0x0f 0xf4;
    MulSignedWide: Binary, 0x66 0x0f38 0x28;
    MinSigned: Binary, 0x66 0x0f38 0x39;
    MaxSigned: Binary, 0x66 0x0f38 0x3d;
    MinUnsigned: Binary, 0x66 0x0f38 0x3b;
    MaxUnsigned: Binary, 0x66 0x0f38 0x3f;
    Equal: Binary, 0x66 0x0f 0x76;
    Greater: Binary, 0x66 0x0f 0x66;
    Equal64: Binary, 0x66 0x0f38 0x29;
    Greater64: Binary, 0x66 0x0f38 0x37;

    ShiftLeft: Binary, 0x66 0x0f38 0x47;
    ShiftRight: Binary, 0x66 0x0f38 0x45;
    ShiftRightSigned: Binary, 0x66 0x0f38 0x46;
    ShiftLeft64: Binary, 0x66 0x0f38 0x47 W 1;
    ShiftRight64: Binary, 0x66 0x0f38 0x45 W 1;
    ShiftLeftBy: Shifting(6), 0x66 0x0f 0x72;
    ShiftRightBy: Shifting(2), 0x66 0x0f 0x72;
    ShiftRightSignedBy: Shifting(4), 0x66 0x0f 0x72;
    ShiftLeftBy64: Shifting(6), 0x66 0x0f 0x73;
    ShiftRightBy64: Shifting(2), 0x66 0x0f 0x73;

    FloatAdd: Binary, 0 0x0f 0x58;
    FloatSub: Binary, 0 0x0f 0x5c;
    FloatMul: Binary, 0 0x0f 0x59;
    FloatDiv: Binary, 0 0x0f 0x5e;
    FloatMin: Binary, 0 0x0f 0x5d;
    FloatMax: Binary, 0 0x0f 0x5f;
    FloatMulAdd: Accumulating, 0x66 0x0f38 0xb8;
    FloatCompare: BinaryWithImmediate, 0 0x0f 0xc2;
    Sqrt: Unary, 0 0x0f 0x51;
    Round: UnaryWithImmediate, 0x66 0x0f3a 0x08;
    FloatAdd64: Binary, 0x66 0x0f 0x58;
    FloatSub64: Binary, 0x66 0x0f 0x5c;
    FloatMul64: Binary, 0x66 0x0f 0x59;
    FloatDiv64: Binary, 0x66 0x0f 0x5e;
    FloatMulAdd64: Accumulating, 0x66 0x0f38 0xb8 W 1;
    FloatCompare64: BinaryWithImmediate, 0x66 0x0f 0xc2;
    Sqrt64: Unary, 0x66 0x0f 0x51;
    Round64: UnaryWithImmediate, 0x66 0x0f3a 0x09;

    ToFloat: Unary, 0 0x0f 0x5b;
    ToFloat64: Unary, 0xf3 0x0f 0xe6;
    Truncate: Unary, 0xf3 0x0f 0x5b;
    ZeroExtend: Unary, 0x66 0x0f38 0x35;
    SignExtend: Unary, 0x66 0x0f38 0x25;

    Blend: Blending, 0x66 0x0f3a 0x4a;
    Shuffle: BinaryWithImmediate, 0 0x0f 0xc6;
    Broadcast: Unary, 0x66 0x0f38 0x58;
    Permute: Binary, 0x66 0x0f38 0x36;
    Permute64: UnaryWithImmediate, 0x66 0x0f3a 0x00 W 1;
    UpperHalf: Extracting, 0x66 0x0f3a 0x39;
    SignsToGeneralRegister: Unary, 0 0x0f 0x50;
}

impl Instruction {
    pub fn accumulates(self) -> bool {
        self.encoding().0 == Form::Accumulating
    }

    /// `b` and `c` mean nothing to one that has fewer operands.
    pub fn encode(self, ops: &mut Assembler, d: u8, (a, b, c): (u8, Source, u8), immediate: u8) {
        let (form, Opcode(prefix, map, is_wide, opcode)) = self.encoding();
        let (register, extra, last, immediate) = match form {
            Form::Binary | Form::Accumulating => (d, a, b, None),
            Form::BinaryWithImmediate => (d, a, b, Some(immediate)),
            Form::Blending => (d, a, b, Some(c << 4)),
            Form::Unary => (d, 0, Source::Register(a), None),
            Form::UnaryWithImmediate => (d, 0, Source::Register(a), Some(immediate)),
            Form::Shifting(more) => (more, d, Source::Register(a), Some(immediate)),
            Form::Extracting => (a, 0, Source::Register(d), Some(immediate)),
        };
        let prefix = [0, 0x66, 0xf3].iter().position(|&it| it == prefix).unwrap_or(0) as u8;
        let map = [0, 0x0f, 0x0f38, 0x0f3a].iter().position(|&it| it == map).unwrap_or(0) as u8;
        let (mode, base) = match last {
            Source::Register(number) => (0b11, number),
            Source::Memory(number, _) => (0b10, number),
        };
        ops.extend([
            0xc4,
            !(register >> 3 << 7 | base >> 3 << 5) & 0xe0 | map,
            u8::from(is_wide) << 7 | (!extra & 15) << 3 | 0b100 | prefix,
            opcode,
            mode << 6 | (register & 7) << 3 | base & 7,
        ]);
        if let Source::Memory(base, offset) = last {
            assert!(base & 7 != 4, "`rsp` and `r12` would need one more byte");
            ops.push_i32(offset);
        }
        ops.extend(immediate);
    }
}

pub fn signs_to_eax(ops: &mut Assembler, from: u8) {
    Instruction::SignsToGeneralRegister.encode(ops, 0, (from, Source::Register(0), 0), 0);
}
