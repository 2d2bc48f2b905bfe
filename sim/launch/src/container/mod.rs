//! Finds the PTX in fatbins and cubins.
//!
//! A linked cubin holds several files of PTX. They travel as one text, with a [`SEPARATOR`]
//! between them, until they are decoded.

mod cubin;
mod lines;

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use warpstep_uop::{Diagnostic, Source, limits};

use crate::Error;

pub const SEPARATOR: &str = "\n// The next file of PTX starts here.\n";

const FATBIN: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
const ELF: &[u8] = b"\x7fELF\x02\x01";
const CUDA_MACHINE: u64 = 190;

/// Why a container gives no PTX.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error(
        "it holds only machine code, and warpstep runs PTX; build it with `-arch=compute_80` or \
         `-lineinfo`, either of which keeps the PTX"
    )]
    MachineCode,
    #[error("the {0} is damaged or cut short")]
    Damaged(&'static str),
    #[error(transparent)]
    TooLarge(#[from] limits::Exceeded),
}

/// The PTX of a fatbin or cubin, or `None` for any other bytes. Of several, it is that for the
/// newest architecture up to `arch`, or else for the oldest.
pub fn ptx(bytes: &[u8], arch: u32) -> Result<Option<Vec<u8>>, Unreadable> {
    if bytes.starts_with(&FATBIN) {
        from_fatbin(bytes, arch).map(Some)
    } else if bytes.starts_with(ELF) && number(bytes, 18, 2) == Some(CUDA_MACHINE) {
        cubin::ptx(bytes).map(Some)
    } else {
        Ok(None)
    }
}

/// The same program, with each of the files that were joined in it on its own.
pub(crate) fn separate(source: Arc<Source>) -> Result<Arc<Source>, Error> {
    if !source.files().any(|(_, file)| file.text().contains(SEPARATOR)) {
        return Ok(source);
    }
    let mut files = Vec::new();
    for (_, file) in source.files() {
        for (text, number) in file.text().split(SEPARATOR).zip(1..) {
            let suffix = if number == 1 { String::new() } else { format!("#{number}") };
            files.push(Arc::new(Source::new(format!("{}{suffix}", file.name()), text)));
        }
    }
    let linked = files[0].linked_to(&files[1..]).map(Arc::new);
    linked.map_err(|why| Error::new(&source, Diagnostic::error(None, why.to_string())))
}

/// One of the forms in which a fatbin holds its program.
struct Entry<'a> {
    kind: u64,
    arch: u64,
    flags: u64,
    payload: &'a [u8],
    packed_bytes: u64,
    unpacked_bytes: u64,
}

impl Entry<'_> {
    const PTX: u64 = 1;
    const CUBIN: u64 = 2;
    const HEADER_BYTES: u64 = 64;
    const LZ4: u64 = 0x2000;
    const ZSTD: u64 = 0x8000;
    /// LZ4 cannot shrink anything by more than this factor.
    const LZ4_RATIO: u64 = 255;

    fn contents(&self) -> Result<Cow<'_, [u8]>, Unreadable> {
        if self.flags & (Self::LZ4 | Self::ZSTD) == 0 {
            return Ok(self.payload.into());
        }
        limits::PROGRAM_BYTES.check(self.unpacked_bytes)?;
        let unpacked = self.unpack().filter(|bytes| bytes.len() as u64 == self.unpacked_bytes);
        unpacked.map(Cow::Owned).ok_or(Unreadable::Damaged("fatbin"))
    }

    fn unpack(&self) -> Option<Vec<u8>> {
        let packed = part(self.payload, 0, self.packed_bytes)?;
        if self.flags & Self::LZ4 != 0 {
            let room = self.unpacked_bytes.min(self.packed_bytes * Self::LZ4_RATIO);
            return lz4_flex::block::decompress(packed, room as usize).ok();
        }
        let (decoder, mut bytes) = (ruzstd::decoding::StreamingDecoder::new(packed), Vec::new());
        decoder.ok()?.take(self.unpacked_bytes).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

fn from_fatbin(bytes: &[u8], arch: u32) -> Result<Vec<u8>, Unreadable> {
    let mut entries = entries(bytes).ok_or(Unreadable::Damaged("fatbin"))?;
    // A cubin's copy of the PTX has lost some places in the source, so it comes second.
    entries.sort_by_key(|it| (it.arch > arch.into(), it.kind, it.arch.abs_diff(arch.into())));
    for entry in entries {
        match entry.kind {
            Entry::PTX => return Ok(until_nul(&entry.contents()?).into()),
            Entry::CUBIN => match cubin::ptx(&entry.contents()?) {
                Err(Unreadable::MachineCode) => {}
                found => return found,
            },
            _ => {}
        }
    }
    Err(Unreadable::MachineCode)
}

fn entries(fatbin: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut rest = part(fatbin, number(fatbin, 6, 2)?, number(fatbin, 8, 8)?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let header_bytes = number(rest, 4, 4).filter(|&bytes| bytes >= Entry::HEADER_BYTES)?;
        let payload = part(rest, header_bytes, number(rest, 8, 8)?)?;
        entries.push(Entry {
            kind: number(rest, 0, 2)?,
            packed_bytes: number(rest, 16, 4)?,
            arch: number(rest, 28, 4)?,
            flags: number(rest, 40, 8)?,
            unpacked_bytes: number(rest, 56, 8)?,
            payload,
        });
        rest = &rest[header_bytes as usize + payload.len()..];
    }
    Some(entries)
}

fn part(bytes: &[u8], start: u64, length: u64) -> Option<&[u8]> {
    bytes.get(start.try_into().ok()?..)?.get(..length.try_into().ok()?)
}

/// A little-endian number.
fn number(bytes: &[u8], start: u64, size: u64) -> Option<u64> {
    Some(part(bytes, start, size)?.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)
}
