//! Streams the elements of any [`Data`], so that no array is ever held twice.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use warpstep_uop::limits;

use super::{
    Array, Data, ElementType, Layout, Pattern, Reading, generate, has_extension, npy, npz, table,
};
use crate::files;

/// A multiple of every element's size that stays in the cache.
const CHUNK_BYTES: u64 = 1 << 16;

pub(crate) struct Reader<'a> {
    pub layout: Layout,
    supply: Supply<'a>,
    order: npy::Order,
}

enum Supply<'a> {
    File(File),
    Member(npz::Member),
    Values(Cow<'a, [u8]>),
    Generated(Pattern),
}

/// The elements of a pattern. It must be asked for whole ones.
struct Generator {
    pattern: Pattern,
    ty: ElementType,
    next: u64,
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
    /// A table is the exception: all of it is read.
    pub fn open(data: &'a Data) -> io::Result<Self> {
        Self::open_beside(data, None)
    }

    /// As [`open`](Self::open), but a table of no stated type takes that of a buffer.
    pub fn open_beside(data: &'a Data, buffer: Option<&Layout>) -> io::Result<Self> {
        let order = npy::Order::default();
        let reader = match data {
            Data::File(path, Reading { member, ty }) => {
                let ty = ty.or(buffer.filter(|layout| !layout.raw).map(|layout| layout.ty));
                Self::open_file(path, member.as_deref(), ty)?
            }
            Data::Values(ty, bytes) => {
                let layout = Layout::new(*ty, vec![(bytes.len() / ty.size()) as u64]);
                Self { layout, supply: Supply::Values(bytes.into()), order }
            }
            Data::Struct(bytes, _) => {
                let layout = Layout::new(ElementType::U32, vec![bytes.len() as u64 / 4]);
                Self { layout, supply: Supply::Values(bytes.into()), order }
            }
            Data::Generated(layout, pattern) => {
                let supply = Supply::Generated(*pattern);
                Self { layout: layout.clone(), supply, order }
            }
        };
        limits::GLOBAL_BYTES.check(reader.layout.bytes()).map_err(io::Error::other)?;
        Ok(reader)
    }

    pub fn of(array: Array<'a>) -> Self {
        let order = npy::Order::default();
        Self { layout: array.layout.clone(), supply: Supply::Values(array.bytes.into()), order }
    }

    fn open_file(path: &Path, member: Option<&str>, ty: Option<ElementType>) -> io::Result<Self> {
        let mut file = files::open_data(path)?;
        let (length, order) = (file.metadata()?.len(), npy::Order::default());
        if has_extension(path, "npy") {
            let (layout, order) = npy::read_header(&mut file, length)?;
            Ok(Self { layout, supply: Supply::File(file), order })
        } else if has_extension(path, "npz") {
            let mut member = npz::Member::find(file, member)?;
            let (layout, order, _) = member.open()?;
            Ok(Self { layout, supply: Supply::Member(member), order })
        } else if has_extension(path, "csv") {
            let (layout, bytes) =
                table::read(&files::read_text(path)?, ty).map_err(io::Error::other)?;
            Ok(Self { layout, supply: Supply::Values(bytes.into()), order })
        } else {
            let layout = Layout { ty: ElementType::U8, shape: vec![length], raw: true };
            Ok(Self { layout, supply: Supply::File(file), order })
        }
    }

    /// Writes every element to its place in `out`, which is all zeros.
    pub fn fill(mut self, out: &mut [u8]) -> io::Result<()> {
        let ty = self.layout.ty;
        match self.supply {
            // Pages that nothing touches cost nothing.
            Supply::Generated(Pattern::Zeros | Pattern::Uninit) => Ok(()),
            _ if self.order.fortran => self.for_each_chunk(|chunk| {
                for (index, element) in chunk.elements(ty.size()) {
                    out[index * ty.size()..][..ty.size()].copy_from_slice(element);
                }
            }),
            _ => self.supply.stream(ty, |stream| read(stream, ty, self.order, out)),
        }
    }

    pub fn for_each_chunk(mut self, mut visit: impl FnMut(Chunk<'_>)) -> io::Result<()> {
        let (ty, total) = (self.layout.ty, self.layout.bytes());
        let transposed = self.order.fortran.then_some(&*self.layout.shape);
        let mut buffer = vec![0; total.min(CHUNK_BYTES) as usize];
        self.supply.stream(ty, |stream| {
            for offset in (0..total).step_by(CHUNK_BYTES as usize) {
                let bytes = &mut buffer[..(total - offset).min(CHUNK_BYTES) as usize];
                read(stream, ty, self.order, bytes)?;
                visit(Chunk { bytes, offset: offset as usize, transposed });
            }
            Ok(())
        })
    }
}

/// Fills `out` with the next elements, little-endian.
fn read(
    stream: &mut dyn Read,
    ty: ElementType,
    order: npy::Order,
    out: &mut [u8],
) -> io::Result<()> {
    stream.read_exact(out)?;
    if order.big_endian {
        out.chunks_exact_mut(ty.size()).for_each(<[u8]>::reverse);
    }
    Ok(())
}

impl Supply<'_> {
    /// Lends the elements, as they are stored, to something that takes them all.
    fn stream(
        &mut self,
        ty: ElementType,
        take: impl FnOnce(&mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::File(file) => take(file),
            Self::Values(bytes) => take(&mut &bytes[..]),
            Self::Generated(pattern) => take(&mut Generator { pattern: *pattern, ty, next: 0 }),
            Self::Member(member) => {
                let (_, _, mut stream) = member.open()?;
                match take(&mut stream).and_then(|()| stream.read(&mut [0])) {
                    Ok(0) => Ok(()),
                    _ => Err(io::Error::other(
                        "it is damaged: its array has the wrong length or checksum",
                    )),
                }
            }
        }
    }
}

impl Read for Generator {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.pattern {
            Pattern::Zeros | Pattern::Uninit => out.fill(0),
            Pattern::Iota => generate::iota(self.ty, self.next, out),
            Pattern::Random { seed } => generate::random(self.ty, seed, self.next, out),
        }
        self.next += (out.len() / self.ty.size()) as u64;
        Ok(out.len())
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
