//! The kinds of register that a table can name, and how their values are written.

/// A kind of register, named as nvcc names it.
#[derive(Clone, Copy)]
pub struct Kind {
    pub prefix: &'static str,
    pub bits: u32,
    is_float: bool,
}

pub const KINDS: [Kind; 6] = [
    Kind { prefix: "p", bits: 1, is_float: false },
    Kind { prefix: "rs", bits: 16, is_float: false },
    Kind { prefix: "r", bits: 32, is_float: false },
    Kind { prefix: "rd", bits: 64, is_float: false },
    Kind { prefix: "f", bits: 32, is_float: true },
    Kind { prefix: "fd", bits: 64, is_float: true },
];

impl Kind {
    pub fn named(prefix: &str) -> Option<Self> {
        KINDS.into_iter().find(|kind| kind.prefix == prefix)
    }

    /// The type to declare. It is untyped, so that any instruction of its size can use it.
    pub fn ty(self) -> String {
        if self.bits == 1 { ".pred".into() } else { format!(".b{}", self.bits) }
    }

    /// The bits of a value: hexadecimal is bits, and anything else is a number of this kind.
    pub fn parse(self, text: &str) -> u64 {
        let bits = match (text.strip_prefix("0x"), self.is_float, self.bits) {
            (Some(digits), ..) => u64::from_str_radix(digits, 16).ok(),
            (_, true, 32) => text.parse::<f32>().ok().map(|it| it.to_bits().into()),
            (_, true, _) => text.parse().ok().map(f64::to_bits),
            _ => text.parse::<i64>().ok().map(|it| it as u64 & u64::MAX >> (64 - self.bits)),
        };
        bits.unwrap_or_else(|| panic!("`{text}` is not a value for `{}`", self.prefix))
    }

    /// The bits as a PTX constant.
    pub fn literal(self, bits: u64) -> String {
        match (self.is_float, self.bits) {
            (true, 32) => format!("0f{bits:08x}"),
            (true, _) => format!("0d{bits:016x}"),
            _ => format!("{bits:#x}"),
        }
    }

    /// PTX that fills a register from a 64-bit slot.
    pub fn load(self, register: &str, address: &str) -> String {
        match self.bits {
            1 => format!("ld.global.b32 %bit, [{address}]; setp.ne.b32 {register}, %bit, 0;"),
            bits => format!("ld.global.b{bits} {register}, [{address}];"),
        }
    }

    /// PTX that writes a register to a zeroed 64-bit slot.
    pub fn store(self, register: &str, address: &str) -> String {
        match self.bits {
            1 => format!("@{register} st.global.b32 [{address}], 1;"),
            bits => format!("st.global.b{bits} [{address}], {register};"),
        }
    }
}
