//! Records a run's buffers and text as the expected ones.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use warpstep_engine::Outcome;
use warpstep_uop::{Diagnostic, Span};

use super::Job;
use crate::data::{Array, Data, SaveFormat, has_extension};
use crate::spec::{Contents, Expectation, Spanned};
use crate::{Error, Spec, files, printed};

/// More listed values than this would bury a launch file.
const MOST_LISTED: usize = 4096;

/// Rewrites the expectations that do not hold, for all the launches of one suite.
#[derive(Debug, Default)]
pub struct Recorder {
    /// Launches may share an expected file. Once one has relied on it, no other may change it.
    settled: Mutex<HashSet<PathBuf>>,
}

impl Recorder {
    /// Returns the files that it changed, which are none after a run that stopped early.
    /// Afterward `job` has the new expectations.
    pub fn record(&self, job: &mut Job, outcome: &Outcome) -> Result<Vec<PathBuf>, Error> {
        let (None, Some(launch_file)) = (&outcome.stop, job.spec.path.clone()) else {
            return Ok(Vec::new());
        };
        let mut settled = self.settled.lock().unwrap_or_else(PoisonError::into_inner);
        let mut saves = Vec::new();
        let mut edits = reprinted(job, &outcome.printed);
        // Nothing is written until everything is known to be recordable.
        for contents in job.expected_contents() {
            let array = job.array(job.buffer(&contents.buffer)?);
            if let Ok(None) = job.mismatch(contents, array.bytes) {
                continue;
            }
            let refuse = |reason: &str| refusal(job, contents, reason);
            match &contents.to.value {
                Data::File(path, _) if has_extension(path, "npz") => {
                    return Err(refuse("an archive is not rewritten; expect a .npy file instead"));
                }
                Data::File(path, _) if is_input(job, path) => {
                    return Err(refuse("the file is also an input of this launch"));
                }
                Data::File(path, _) if settled.contains(&identity(path)) => {
                    return Err(refuse("another launch expects other contents of the same file"));
                }
                Data::File(path, _) => saves.push((contents, array, path)),
                Data::Values(..) => {
                    edits.push((contents.to.span, listed(array, contents).map_err(refuse)?))
                }
                Data::Generated(..) | Data::Struct(..) => {
                    return Err(refuse("only a `File` or a list of values is rewritten"));
                }
            }
        }
        let mut changed = Vec::new();
        for (contents, array, path) in saves {
            save(array, path).map_err(|error| refusal(job, contents, &files::reason(&error)))?;
            changed.push(path.clone());
        }
        settled.extend(job.expected_contents().filter_map(|contents| file_of(&contents.to)));
        if !edits.is_empty() {
            edits.sort_by_key(|&(span, _)| span);
            rewrite(&launch_file, job.spec.source.text(), &edits)?;
            job.spec = Spec::read(&launch_file)?;
            changed.push(launch_file);
        }
        Ok(changed)
    }
}

/// An edit for each expected text that is not what the kernel printed.
fn reprinted(job: &Job, got: &[u8]) -> Vec<(Span, String)> {
    let edit = |expectation: &Spanned<Expectation>| {
        let Expectation::Prints { text, any_order } = &expectation.value else { return None };
        printed::difference(got, &text.value, *any_order)?;
        Some((text.span, format!("{:?}", String::from_utf8_lossy(got))))
    };
    job.spec.parts.expect.iter().filter_map(edit).collect()
}

fn refusal(job: &Job, contents: &Contents, reason: &str) -> Error {
    let message = format!("cannot record `{}`: {reason}", contents.buffer.value);
    job.spec.error(Diagnostic::error(contents.to.span, message))
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn file_of(data: &Spanned<Data>) -> Option<PathBuf> {
    if let Data::File(path, _) = &data.value { Some(identity(path)) } else { None }
}

fn is_input(job: &Job, path: &Path) -> bool {
    let mut inputs = job.spec.parts.buffers.iter().filter_map(|(_, data)| file_of(data));
    inputs.any(|input| input == identity(path))
}

fn save(array: Array<'_>, path: &Path) -> io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    // A picture is read back as raw bytes.
    let format = SaveFormat::of(path);
    array.save(path, if format == SaveFormat::Png { SaveFormat::Raw } else { format })
}

/// The array as a launch file lists it.
fn listed(array: Array<'_>, contents: &Contents) -> Result<String, &'static str> {
    let ty = array.layout.ty;
    if array.elements().len() > MOST_LISTED {
        return Err("it has too many elements to list; expect a `File` instead");
    }
    let reads_back = |bits| ty.parse(&ty.format(bits)) == Ok(bits);
    if contents.tolerance.is_none() && !array.elements().all(reads_back) {
        return Err("a list cannot spell the bits of its NaN; use `Near` or a `File`");
    }
    let values: Vec<_> = array.elements().map(|bits| ty.format(bits)).collect();
    Ok(format!("{ty}([{}])", values.join(", ")))
}

/// Replaces spans, which are in order, and keeps everything between them.
fn rewrite(path: &Path, text: &str, edits: &[(Span, String)]) -> Result<(), Error> {
    let mut text = text.to_owned();
    for (span, replacement) in edits.iter().rev() {
        text.replace_range(span.range(), replacement);
    }
    if std::fs::read(path).is_ok_and(|old| old.contains(&b'\r')) {
        text = text.replace('\n', "\r\n");
    }
    files::write_whole(path, |out| out.write_all(text.as_bytes())).map_err(|error| {
        Error::about(path, format!("cannot write the file: {}", files::reason(&error)))
    })
}
