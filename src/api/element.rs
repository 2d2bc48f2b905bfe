//! The Rust types that buffers and arguments are made of.

/// An integer of 8 to 64 bits, `f32` or `f64`. For narrower floats, use their bits.
pub trait Element: sealed::Element {}

mod sealed {
    pub trait Element: Copy + std::fmt::Debug {
        /// The type's name in a launch file.
        const NAME: &str;

        fn to_bytes(self) -> impl Iterator<Item = u8>;

        fn from_bytes(bytes: &[u8]) -> Vec<Self>;
    }
}

macro_rules! elements {
    ($($ty:ty => $name:literal),*) => {$(
        impl Element for $ty {}

        impl sealed::Element for $ty {
            const NAME: &str = $name;

            fn to_bytes(self) -> impl Iterator<Item = u8> {
                self.to_le_bytes().into_iter()
            }

            fn from_bytes(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes).collect()
            }
        }
    )*};
}

elements!(u8 => "U8", u16 => "U16", u32 => "U32", u64 => "U64", f32 => "F32", f64 => "F64");
elements!(i8 => "I8", i16 => "I16", i32 => "I32", i64 => "I64");
