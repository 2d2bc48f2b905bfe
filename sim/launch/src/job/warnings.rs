//! Inputs that are valid, but are unlikely to be what the user meant.

use std::cell::LazyCell;

use warpstep_uop::Diagnostic;

use super::Job;
use crate::Error;
use crate::data::{Data, has_extension};
use crate::spec::Arg;
use crate::usage::{self, Usage};

impl Job {
    /// What to tell the user before a run.
    pub fn warnings(&self) -> Vec<Error> {
        let repairs =
            self.module.repairs.iter().map(|one| Error::new(&self.module.source, one.clone()));
        let inputs = self.undecoded_files().chain(self.mistyped_arrays());
        repairs.chain(inputs.map(|one| self.spec.error(one))).collect()
    }

    /// Files that look like arrays, and are read as raw bytes.
    fn undecoded_files(&self) -> impl Iterator<Item = Diagnostic> {
        self.spec.parts.buffers.iter().filter_map(|(name, data)| {
            let Data::File(path, _) = &data.value else { return None };
            ["png", "tsv", "txt", "xlsx", "pkl", "pt", "mat"]
                .iter()
                .any(|end| has_extension(path, end))
                .then(|| {
                    let message =
                        format!("`{}` holds the bytes of this file, undecoded", name.value);
                    let help =
                        "to pass its values, save them as a NumPy .npy file or a .csv".to_owned();
                    Diagnostic::warning(data.span, message).with_help(help)
                })
        })
    }

    /// NumPy makes 64-bit arrays unless it is told otherwise, and most kernels want 32. A table
    /// of no stated type is `F32`, whatever the kernel wants.
    fn mistyped_arrays(&self) -> impl Iterator<Item = Diagnostic> {
        let function = &self.module.functions[self.launch.function];
        let usages = LazyCell::new(|| usage::guess(&self.module, function));
        let parts = &self.spec.parts;
        parts.args.iter().enumerate().filter_map(move |(index, arg)| {
            let Arg::Buffer { name, .. } = &arg.value else { return None };
            let (_, data) = parts.buffers.iter().find(|(key, _)| key.value == name.value)?;
            let ty = self.buffers.named(name).ok()?.layout.ty;
            let Data::File(path, reading) = &data.value else { return None };
            let is_guessed = has_extension(path, "csv") && reading.ty.is_none();
            let usage = (is_guessed || ty.size() == 8).then(|| usages[index])?;
            let Usage::Pointer(Some(used)) = usage else { return None };
            let (is_wrong, help) = match is_guessed {
                true => (used != ty, format!("give the type, as in `File(\"x.csv\", {used})`")),
                false => (
                    used.size() == 4 && used.is_float() == ty.is_float(),
                    "NumPy's `astype` converts an array".into(),
                ),
            };
            is_wrong.then(|| {
                let message =
                    format!("`{}` is {ty}, but the kernel seems to use it as {used}", name.value);
                Diagnostic::warning(data.span, message).with_help(help)
            })
        })
    }
}
