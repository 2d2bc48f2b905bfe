//! Reading text, and writing files whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpstep_uop::{Module, Source, limits};

use crate::container;

/// Reads a text file in UTF-8, in UTF-16 with a byte-order mark, or else in Latin-1. A binary
/// SPIR-V module is read as its disassembly, and a fatbin or cubin as its PTX.
pub fn read_source(path: &Path) -> io::Result<Arc<Source>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    check_length(length)?;
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(limits::PROGRAM_BYTES.max + 1).read_to_end(&mut bytes)?;
    source_of(path, bytes)
}

/// What [`read_source`] would give for a file with these bytes.
pub fn source_of(path: &Path, bytes: Vec<u8>) -> io::Result<Arc<Source>> {
    let bytes = container::ptx(&bytes, u32::MAX).map_err(io::Error::other)?.unwrap_or(bytes);
    let text = warpstep_spirv::disassemble(&bytes).unwrap_or_else(|| Ok(decode(bytes)));
    let text = text.map_err(io::Error::other)?;
    check_length(text.len() as u64)?;
    Ok(Arc::new(Source::new(path.display().to_string(), text)))
}

fn check_length(bytes: u64) -> io::Result<()> {
    limits::PROGRAM_BYTES.check(bytes).map_err(io::Error::other)
}

/// A file that a program was compiled from: the program's own copy of it, or else one on disk.
pub fn find_source(name: &str, module: &Module) -> Option<Arc<Source>> {
    let held = module.sources.iter().find(|file| file.name() == name).cloned();
    held.or_else(|| module.source.files().find_map(|(_, program)| find_near(name, program.name())))
}

/// Looks where the program says the file is, and then beside the program.
fn find_near(name: &str, program: &str) -> Option<Arc<Source>> {
    let beside = |name| Path::new(program).with_file_name(name);
    let places = [name.into(), beside(name), beside(name.rsplit(['/', '\\']).next()?)];
    places.iter().filter(|path| path.is_file()).find_map(|path| read_source(path).ok())
}

fn decode(bytes: Vec<u8>) -> String {
    let mut text = match String::from_utf8(bytes) {
        Ok(text) => text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text),
        // A byte-order mark overrides the encoding that is asked for.
        Err(error) => encoding_rs::WINDOWS_1252.decode(error.as_bytes()).0.into_owned(),
    };
    text.truncate(text.trim_end_matches('\0').len());
    if !text.contains('\n') {
        // Old Macs end a line with a carriage return alone.
        text = text.replace('\r', "\n");
    }
    text
}

/// Why a file could not be used, without the system's error number.
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((reason, _)) => reason.to_lowercase(),
        None => text,
    }
}

/// Writes a file so that it has its old contents or all of the new, whatever happens meanwhile.
/// It keeps its permissions, links are followed, and a [stream](is_stream) is written directly.
pub fn write_whole(
    path: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write = |file: &File| {
        let mut writer = BufWriter::new(file);
        contents(&mut writer)?;
        writer.flush()
    };
    if is_stream(path) {
        return match write(&File::options().append(true).open(path)?) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        };
    }
    let (target, temporary) = begin_replacing(path)?;
    write(temporary.as_file())?;
    temporary.persist(target).map(drop).map_err(|error| error.error)
}

/// Fails if [`write_whole`] could not start on this path, and changes nothing.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if is_stream(path) { Ok(()) } else { begin_replacing(path).map(drop) }
}

/// Whether a path is a device, a pipe or an open descriptor, which cannot be replaced.
pub fn is_stream(path: &Path) -> bool {
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    descriptors.iter().any(|prefix| path.starts_with(prefix))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The file that a path leads to, and an empty one beside it with its permissions.
fn begin_replacing(path: &Path) -> io::Result<(PathBuf, tempfile::NamedTempFile)> {
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::other("it names a folder"));
    }
    let old = match fs::metadata(path) {
        Ok(old) if old.is_dir() => return Err(io::Error::other("it is a folder")),
        Ok(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        Ok(old) => Some(old),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let folder_of = |path: &Path| path.parent().unwrap_or(path).to_owned();
    let mut target = std::path::absolute(path)?;
    // A cycle of links has failed above.
    while let Ok(link) = fs::read_link(&target) {
        target = folder_of(&target).join(link);
    }
    let temporary = tempfile::Builder::new()
        .prefix(".warpstep-")
        .make_in(folder_of(&target), |path| File::create_new(path))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    Ok((target, temporary))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16 =
            |bytes: fn(u16) -> [u8; 2]| "\u{feff}é;".encode_utf16().flat_map(bytes).collect();
        let plain = ["é;", "\u{feff}é;", "é;\0"].map(Vec::from);
        let other = [vec![0xe9, b';'], utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in plain.into_iter().chain(other) {
            assert_eq!(decode(bytes), "é;");
        }
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kept");
        fs::write(&path, "old").unwrap();
        let result = write_whole(&path, |out| {
            out.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(result.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn links_and_permissions_survive() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("file", &link).unwrap();
        write_whole(&link, |out| out.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    }
}
