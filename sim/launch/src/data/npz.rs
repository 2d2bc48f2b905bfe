//! One array of a NumPy `.npz` file, which is a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Array, Layout, npy};
use crate::error::list;

/// Deflate cannot shrink anything by more.
const BEST_RATIO: u64 = 1032;

pub(super) struct Member {
    archive: ZipArchive<BufReader<File>>,
    index: usize,
}

impl Member {
    /// The array of this name, or else the only one.
    pub fn find(file: File, name: Option<&str>) -> io::Result<Self> {
        let file_bytes = file.metadata()?.len();
        let mut archive = ZipArchive::new(BufReader::new(file))
            .map_err(|_| io::Error::other("it is not a NumPy .npz file, or is cut short"))?;
        let arrays = archive
            .file_names()
            .enumerate()
            .filter_map(|(index, name)| Some((index, name.ok()?.strip_suffix(".npy")?.to_owned())));
        let (indices, names): (Vec<_>, Vec<_>) = arrays.unzip();
        let index = indices[choose(&names, name).map_err(io::Error::other)?];
        let entry = archive.by_index(index)?;
        let ratio = if entry.compression() == CompressionMethod::Stored { 1 } else { BEST_RATIO };
        let size = entry.size();
        if size > entry.compressed_size().min(file_bytes).saturating_mul(ratio) {
            return Err(io::Error::other(format!("it claims {size} bytes, more than it can hold")));
        }
        drop(entry);
        Ok(Self { archive, index })
    }

    /// The header, and a stream of the elements that tests the checksum at its end.
    pub fn open(&mut self) -> io::Result<(Layout, npy::Order, impl Read + '_)> {
        let mut entry = self.archive.by_index(self.index)?;
        let size = entry.size();
        let (layout, order) = npy::read_header(&mut entry, size)?;
        Ok((layout, order, entry))
    }
}

/// An archive of one array, under the name that `numpy.savez` would give it.
pub(super) fn write(out: &mut dyn Write, array: &Array<'_>) -> io::Result<()> {
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new_stream(out);
    archive.start_file("arr_0.npy", options.large_file(true))?;
    array.write_npy(&mut archive)?;
    Ok(archive.finish().map(drop)?)
}

fn choose(names: &[String], name: Option<&str>) -> Result<usize, String> {
    match (names, name) {
        ([], _) => Err("it holds no NumPy array".into()),
        ([_], None) => Ok(0),
        ([first, ..], None) => {
            Err(format!("it holds {}; name one, as in `File(\"x.npz\", {first:?})`", list(names)))
        }
        (_, Some(name)) => {
            let found = names.iter().position(|known| known == name);
            found.ok_or_else(|| format!("it has no array `{name}`, only {}", list(names)))
        }
    }
}
