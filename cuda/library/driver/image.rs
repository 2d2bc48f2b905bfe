//! Reads a module that the caller gives by its address alone.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::error::{Error, Result};
use crate::ffi::{In, Text};

const FATBIN: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
/// What nvcc puts around a program's fatbin.
const WRAPPER: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
const ELF: [u8; 4] = *b"\x7fELF";
const SECTION_WITHOUT_BYTES: u32 = 8;

pub fn read(image: In<u8>) -> Result<Vec<u8>> {
    // Byte by byte, because a text may be shorter than a magic number.
    let starts_with = |magic: [u8; 4]| (0..4).all(|at| image.at(at) == Ok(magic[at]));
    let length = if starts_with(WRAPPER) {
        return read(image.field(8)?);
    } else if starts_with(FATBIN) {
        image.field::<usize>(8)?.saturating_add(image.field::<u16>(6)?.into())
    } else if starts_with(ELF) {
        elf_length(image)?
    } else {
        text_length(image)?
    };
    if length > u32::MAX as usize { Err(Error::INVALID_IMAGE) } else { image.to_vec(length) }
}

pub fn read_file(path: Text) -> Result<Vec<u8>> {
    fs::read(OsStr::from_bytes(path.get()?.to_bytes())).map_err(|_| Error::FILE_NOT_FOUND)
}

fn text_length(text: In<u8>) -> Result<usize> {
    let mut length = 0;
    while text.at(length)? != 0 {
        length += 1;
    }
    Ok(length)
}

/// The end of the last table or section.
fn elf_length(elf: In<u8>) -> Result<usize> {
    let half = |at| elf.field::<u16>(at).map(usize::from);
    let (segments, sections): (usize, usize) = (elf.field(0x20)?, elf.field(0x28)?);
    if elf.at(4)? != 2 || segments.max(sections) > u32::MAX as usize {
        return Err(Error::INVALID_IMAGE);
    }
    let mut length =
        (segments + half(0x36)? * half(0x38)?).max(sections + half(0x3a)? * half(0x3c)?);
    for index in 0..half(0x3c)? {
        let header = sections + index * half(0x3a)?;
        // NVIDIA's own types of section may also take no room, and hold nothing that is needed.
        if elf.field::<u32>(header + 4)? < SECTION_WITHOUT_BYTES {
            length = length
                .max(elf.field::<usize>(header + 0x18)?.saturating_add(elf.field(header + 0x20)?));
        }
    }
    Ok(length)
}
