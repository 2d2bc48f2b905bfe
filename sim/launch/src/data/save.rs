//! Writing an array to a file.

use std::io::{self, Write};
use std::path::Path;

use super::{Array, Layout, has_extension, npy, npz, picture};
use crate::files;

/// A kind of file that a buffer can be saved as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveFormat {
    Npy,
    Npz,
    Csv,
    Png,
    Raw,
}

impl SaveFormat {
    /// The format that a path's extension names.
    pub fn of(path: &Path) -> Self {
        let known =
            [("npy", Self::Npy), ("npz", Self::Npz), ("csv", Self::Csv), ("png", Self::Png)];
        let found = known.into_iter().find(|(extension, _)| has_extension(path, extension));
        found.map_or(Self::Raw, |(_, format)| format)
    }

    /// Fails if this format cannot hold such an array.
    pub fn check(self, layout: &Layout) -> io::Result<()> {
        if self == Self::Png { picture::Frame::of(layout).map(drop) } else { Ok(()) }
    }
}

impl Array<'_> {
    /// Writes the file whole or not at all.
    pub fn save(&self, path: &Path, format: SaveFormat) -> io::Result<()> {
        files::write_whole(path, |out| match format {
            SaveFormat::Npy => self.write_npy(out),
            SaveFormat::Npz => npz::write(out, self),
            SaveFormat::Csv => self.write_csv(out),
            SaveFormat::Png => picture::write(out, self),
            SaveFormat::Raw => out.write_all(self.bytes),
        })
    }

    pub(super) fn write_npy(&self, out: &mut dyn Write) -> io::Result<()> {
        npy::write_header(out, self.layout)?;
        out.write_all(self.bytes)
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let ty = self.layout.ty;
        let columns = self.layout.row_bytes() as usize / ty.size();
        for (index, bits) in self.elements().enumerate() {
            let end = if (index + 1) % columns == 0 { '\n' } else { ',' };
            write!(out, "{}{end}", ty.format(bits))?;
        }
        Ok(())
    }
}
