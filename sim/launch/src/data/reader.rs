//! Streams the elements of any [`Data`], so that no array is ever held twice.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use warpstep_uop::limits;

use super::{Array, Data, ElementType, Layout, Pattern, generate, has_extension, npy};

/// A multiple of every element's size that stays in the cache.
const CHUNK_BYTES: u64 = 1 << 16;

pub(crate) struct Reader<'a> {
    pub layout: Layout,
    supply: Supply<'a>,
    order: npy::Order,
}

enum Supply<'a> {
    File(File),
    Values(&'a [u8]),
    Generated { pattern: Pattern, next: u64 },
}

/// Neighbouring elements as they are stored.
pub(crate) struct Chunk<'a> {
    pub bytes: &'a [u8],
    /// The number of bytes in earlier chunks.
    pub offset: usize,
    /// The shape, if the first dimension varies fastest.
    transposed: Option<&'a [u64]>,
}

impl<'a> Reader<'a> {
    /// Finds the layout and holds it to the limits, without reading any element.
    pub fn open(data: &'a Data) -> io::Result<Self> {
        let order = npy::Order::default();
        let reader = match data {
            Data::File(path) => Self::open_file(path)?,
            Data::Values(ty, bytes) => {
                let layout = Layout::new(*ty, vec![(bytes.len() / ty.size()) as u64]);
                Self { layout, supply: Supply::Values(bytes), order }
            }
            Data::Struct(bytes, _) => {
                let layout = Layout::new(ElementType::U32, vec![bytes.len() as u64 / 4]);
                Self { layout, supply: Supply::Values(bytes), order }
            }
            Data::Generated(layout, pattern) => {
                let supply = Supply::Generated { pattern: *pattern, next: 0 };
                Self { layout: layout.clone(), supply, order }
            }
        };
        limits::GLOBAL_BYTES.check(reader.layout.bytes()).map_err(io::Error::other)?;
        Ok(reader)
    }

    pub fn of(array: Array<'a>) -> Self {
        let order = npy::Order::default();
        Self { layout: array.layout.clone(), supply: Supply::Values(array.bytes), order }
    }

    fn open_file(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::open(path)?;
        let (layout, order) = if has_extension(path, "npy") {
            npy::read_header(&mut file, metadata.len())?
        } else {
            let layout = Layout { ty: ElementType::U8, shape: vec![metadata.len()], raw: true };
            (layout, npy::Order::default())
        };
        Ok(Self { layout, supply: Supply::File(file), order })
    }

    /// Writes every element to its place in `out`, which is all zeros.
    pub fn fill(mut self, out: &mut [u8]) -> io::Result<()> {
        if let Supply::Generated { pattern: Pattern::Zeros | Pattern::Uninit, .. } = self.supply {
            // Pages that nothing touches cost nothing.
            return Ok(());
        }
        if !self.order.fortran {
            return self.read(out);
        }
        let size = self.layout.ty.size();
        self.for_each_chunk(|chunk| {
            for (index, element) in chunk.elements(size) {
                out[index * size..][..size].copy_from_slice(element);
            }
        })
    }

    pub fn for_each_chunk(mut self, mut visit: impl FnMut(Chunk<'_>)) -> io::Result<()> {
        let total = self.layout.bytes();
        let mut buffer = vec![0; total.min(CHUNK_BYTES) as usize];
        for offset in (0..total).step_by(CHUNK_BYTES as usize) {
            let bytes = &mut buffer[..(total - offset).min(CHUNK_BYTES) as usize];
            self.read(bytes)?;
            let transposed = self.order.fortran.then_some(&*self.layout.shape);
            visit(Chunk { bytes, offset: offset as usize, transposed });
        }
        Ok(())
    }

    /// Fills `out` with the next elements, little-endian.
    fn read(&mut self, out: &mut [u8]) -> io::Result<()> {
        let ty = self.layout.ty;
        match &mut self.supply {
            Supply::File(file) => file.read_exact(out)?,
            Supply::Values(bytes) => bytes.read_exact(out)?,
            Supply::Generated { pattern, next } => {
                match *pattern {
                    Pattern::Zeros | Pattern::Uninit => out.fill(0),
                    Pattern::Iota => generate::iota(ty, *next, out),
                    Pattern::Random { seed } => generate::random(ty, seed, *next, out),
                }
                *next += (out.len() / ty.size()) as u64;
            }
        }
        if self.order.big_endian {
            out.chunks_exact_mut(ty.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

impl Chunk<'_> {
    /// Whether the chunk is simply the array's bytes from `offset` on.
    pub fn is_in_order(&self) -> bool {
        self.transposed.is_none()
    }

    /// Each element, with its index in the array.
    pub fn elements(&self, size: usize) -> impl Iterator<Item = (usize, &[u8])> {
        let indices = (self.offset / size..).map(|stored| match self.transposed {
            None => stored,
            Some(shape) => {
                let sides = shape.iter().map(|&side| side as usize);
                let step = |(index, rest), side| (index * side + rest % side, rest / side);
                sides.fold((0, stored), step).0
            }
        });
        indices.zip(self.bytes.chunks_exact(size))
    }
}
