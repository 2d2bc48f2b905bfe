//! Loading a program with the decoder that suits its contents, and naming its functions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cpp_demangle::{DemangleOptions, Symbol};
pub use warpstep_amdil::Wanted;
use warpstep_engine::{Launch, static_shared_bytes};
pub use warpstep_spirv::Constant;
pub use warpstep_ssa::paste::sketch;
use warpstep_uop::{
    Diagnostic, FuncId, Function, FunctionKind, Module, Source, Span, Unsupported, did_you_mean,
};

use crate::error::{choices, first_few, list};
use crate::{Error, container, files, mistaken, pasted, spec};

/// Reads, decodes and verifies a program with its other files: PTX to link, or libraries of
/// macros. A decoder may give more than is `wanted`.
pub fn load(path: &Path, libraries: &[PathBuf], wanted: Wanted) -> Result<Module, Error> {
    let read = |path: &Path| {
        files::read_source(path).map_err(|error| {
            Error::about(path, format!("cannot read the program: {}", files::reason(&error)))
        })
    };
    let libraries = libraries.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
    decode(read(path)?, &libraries, wanted, &[])
}

/// Decodes PTX that is in no file, as [`container::ptx`] gives it.
pub fn decode_ptx(name: &str, text: &str) -> Result<Module, Error> {
    let source = container::separate(Arc::new(Source::new(name, text)))?;
    warpstep_ptx::decode(Arc::clone(&source)).map_err(|diagnostics| Error { source, diagnostics })
}

/// As [`load`], for files that have been read. `settings` has the ids and bits of specialisation
/// constants.
pub fn decode(
    source: Arc<Source>,
    libraries: &[Arc<Source>],
    wanted: Wanted,
    settings: &[(u32, u64)],
) -> Result<Module, Error> {
    let decode = |source| decode_as_it_is(source, libraries, wanted, settings);
    let decoded = decode(Arc::clone(&source)).or_else(|error| match Language::of(source.text()) {
        Some(Language::Ptx) => {
            Err(mistaken::sass(source.text()).map_or(error, |sass| Error::new(&source, sass)))
        }
        Some(Language::AmdIl) => Err(error),
        Some(_) if source.text().len() > pasted::MOST_BYTES => Err(error),
        _ => pasted::decode(&source, decode).unwrap_or(Err(error)),
    });
    decoded.map_err(mistaken::note_colours)
}

fn decode_as_it_is(
    mut source: Arc<Source>,
    libraries: &[Arc<Source>],
    wanted: Wanted,
    settings: &[(u32, u64)],
) -> Result<Module, Error> {
    let refuse = |source: &Arc<Source>, message: String| {
        Error::new(source, Diagnostic::error(None, message))
    };
    let Some(language) = Language::of(source.text()) else {
        return Err(Error::new(&source, unrecognised(source.text())));
    };
    // Its parser would pass over a definition that starts with one.
    if language == Language::Llvm && source.text().contains("\x1b[") {
        return Err(refuse(&source, "this is not plain LLVM IR".into()));
    }
    if !libraries.is_empty() {
        if language == Language::Llvm {
            return Err(refuse(&source, "LLVM IR is one file: join modules with llvm-link".into()));
        }
        if language == Language::SpirV {
            return Err(refuse(&source, "a SPIR-V module takes no other files".into()));
        }
        if let Some(other) =
            libraries.iter().find(|file| Language::of(file.text()) != Some(language))
        {
            let name = source.name();
            return Err(match (Language::of(other.text()), language) {
                (None, Language::Ptx) => Error::new(other, unrecognised(other.text())),
                (_, Language::Ptx) => {
                    refuse(other, format!("`{name}` is PTX, and this file is not"))
                }
                _ => {
                    refuse(other, "macro libraries are for AMD IL, and this file holds none".into())
                }
            });
        }
        source =
            Arc::new(source.linked_to(libraries).map_err(|why| refuse(&source, why.to_string()))?);
    }
    if language == Language::Ptx {
        source = container::separate(source)?;
    }
    let decoded = match language {
        Language::Ptx => warpstep_ptx::decode(Arc::clone(&source)),
        Language::Llvm => warpstep_llvm::decode(Arc::clone(&source)),
        Language::AmdIl => warpstep_amdil::decode(Arc::clone(&source), wanted),
        Language::SpirV => warpstep_spirv::decode(Arc::clone(&source), settings),
    };
    decoded.map_err(|diagnostics| Error { source, diagnostics })
}

/// What there is a decoder for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Ptx,
    AmdIl,
    Llvm,
    SpirV,
}

impl Language {
    pub fn of(text: &str) -> Option<Self> {
        let ptx = warpstep_ptx::recognises(text).then_some(Self::Ptx);
        ptx.or_else(|| warpstep_llvm::recognises(text).then_some(Self::Llvm))
            .or_else(|| warpstep_amdil::recognises(text).then_some(Self::AmdIl))
            .or_else(|| warpstep_spirv::recognises(text).then_some(Self::SpirV))
    }
}

/// The specialisation constants of a shader. Other programs have none.
pub fn constants(source: &Source) -> Vec<Constant> {
    let is_shader = Language::of(source.text()) == Some(Language::SpirV);
    if is_shader { warpstep_spirv::constants(source) } else { Vec::new() }
}

fn unrecognised(text: &str) -> Diagnostic {
    let refusal = |what, help: &str| Diagnostic::error(None, what).with_help(help.to_owned());
    if spec::is_launch_file(text) {
        let help = "give the file that its `program` names";
        return refusal("this is a launch file, not a program", help);
    }
    mistaken::identify(text).unwrap_or_else(|| {
        let help = "PTX starts with `.version`, AMD IL with `il_cs_2_0`, `il_ps_2_0` or `mdef`, \
                    and SPIR-V with a capability; LLVM IR has a `define`";
        refusal("this is not a program that warpstep reads", help)
    })
}

/// One warning for each thing in a program that stops a run if a thread reaches it.
pub fn warnings(module: &Module) -> Vec<Diagnostic> {
    let mut places: BTreeMap<String, BTreeSet<Span>> = BTreeMap::new();
    for Unsupported { span, what } in &module.unsupported {
        places.entry(format!("{what} is not simulated yet")).or_default().insert(*span);
    }
    for function in module.functions.values() {
        for (inst, callee) in function.calls().filter(|&(_, id)| !module.functions[id].is_defined())
        {
            let name = short_name(&module.functions[callee].name);
            let launches =
                ["LaunchDevice", "GetParameterBuffer"].iter().any(|it| name.contains(it));
            let message = match launches && name.trim_start_matches('_').starts_with("cuda") {
                true => "a launch from the device is not simulated yet".into(),
                false => format!("`{name}` is called but not defined"),
            };
            places.entry(message).or_default().insert(function.insts[inst].span);
        }
    }
    let warning = |(message, spans): (String, BTreeSet<Span>)| {
        let warning = Diagnostic::warning(spans.first().copied(), message);
        let file = |span: &Span| module.source.locate(*span).0.name();
        let line = |span: &Span| match spans.first().map(file) == Some(file(span)) {
            true => module.source.line(*span).to_string(),
            false => format!("{} of {}", module.source.line(*span), file(span)),
        };
        let lines: Vec<_> = spans.iter().skip(1).map(line).collect();
        match lines.len() {
            0 => warning,
            1 => warning.with_note(format!("also on line {}", lines[0])),
            _ => warning.with_note(format!("also on lines {}", first_few(lines.iter()))),
        }
    };
    let mut warnings: Vec<_> =
        module.repairs.iter().cloned().chain(places.into_iter().map(warning)).collect();
    warnings.sort_by_key(|warning| warning.span);
    warnings
}

/// The errors of each function that was left out of a module, under its name.
pub fn refusals(module: &Module) -> Vec<Diagnostic> {
    let named = module.refused.iter().flat_map(|refused| {
        refused.errors.iter().map(|error| {
            let mut error = error.clone();
            error.message = format!("`{}` does not load: {}", refused.name, error.message);
            error.notes.retain(|note| !note.ends_with(&format!("`{}`", refused.name)));
            error
        })
    });
    named.collect()
}

/// An error for each kernel that declares more than any launch may have. The rest can still run.
pub fn oversized(module: &Module) -> Vec<Diagnostic> {
    let error = |(id, function): (FuncId, &Function)| {
        let launch = Launch {
            shared_bytes: static_shared_bytes(module, id),
            ..Launch::new(id, [1; 3], function.block_size.unwrap_or([1; 3]))
        };
        Some(Diagnostic::error(function.span, launch.check_limits().err()?.to_string()))
    };
    let kernels = module.functions.iter().filter(|(_, it)| it.kind == FunctionKind::Kernel);
    kernels.filter_map(error).collect()
}

/// The function with this symbol or C++ name or, with no name, the program's one entry point.
pub fn find_function(module: &Module, name: Option<&str>) -> Result<FuncId, Error> {
    pick_function(module, name, None).map_err(|error| Error::new(&module.source, error))
}

/// As [`find_function`], for a name that was written at `span` of another file.
pub(crate) fn pick_function(
    module: &Module,
    name: Option<&str>,
    span: Option<Span>,
) -> Result<FuncId, Diagnostic> {
    let defined = || module.functions.iter().filter(|(_, function)| function.is_defined());
    let mut entries: Vec<_> = defined().filter(|(_, f)| f.kind == FunctionKind::Kernel).collect();
    if entries.is_empty() {
        entries = defined().collect();
    }
    let Some(name) = name else {
        return match entries[..] {
            [(id, _)] => Ok(id),
            [] => Err(Diagnostic::error(span, "the program has no function to run")),
            _ => Err(Diagnostic::error(span, "the program has more than one entry point")
                .with_note(format!("it has {}", list(&distinct_names(&entries))))
                .with_help("name one with `kernel` in a launch file, or `--kernel`".to_owned())),
        };
    };
    let mut found: Vec<_> = defined().filter(|(_, function)| function.name == name).collect();
    if found.is_empty() {
        found = defined().filter(|(_, function)| answers_to(&function.name, name)).collect();
    }
    match found[..] {
        [(id, _)] => Ok(id),
        [] if module.function_named(name).is_some() => {
            Err(Diagnostic::error(span, format!("`{name}` is declared but not defined")))
        }
        [] => {
            let has_kernels = entries.iter().any(|(_, f)| f.kind == FunctionKind::Kernel);
            let kind = if has_kernels { "kernel" } else { module.target.function_name };
            let others = distinct_names(&defined().collect::<Vec<_>>());
            let help =
                did_you_mean(name, &others).or_else(|| choices(name, &distinct_names(&entries)));
            Err(Diagnostic::error(span, format!("the program has no {kind} named `{name}`"))
                .with_help(help))
        }
        _ => Err(Diagnostic::error(span, format!("more than one function is named `{name}`"))
            .with_help(format!("choose from {}", list(&distinct_names(&found))))),
    }
}

/// Each function's short name, with its parameters where it is overloaded.
fn distinct_names(functions: &[(FuncId, &Function)]) -> Vec<String> {
    let symbols = || functions.iter().map(|(_, function)| &*function.name);
    let mut uses = BTreeMap::new();
    symbols().for_each(|symbol| *uses.entry(short_name(symbol)).or_insert(0) += 1);
    let name = |symbol| match short_name(symbol) {
        short if uses[&short] == 1 => short,
        short => demangle(symbol).unwrap_or(short),
    };
    symbols().map(name).collect()
}

/// Whether `name` is a mangled symbol's C++ name, with or without its parameters, template
/// arguments and namespaces.
pub fn answers_to(symbol: &str, name: &str) -> bool {
    let Some(full) = demangle(symbol) else { return false };
    let squeezed = |text: &str| text.replace(' ', "");
    let short = short_name(symbol);
    let plain = short.split('<').next().unwrap_or_default();
    let qualified = format!("::{}", squeezed(name));
    squeezed(full.trim_start_matches("void ")) == squeezed(name.trim_start_matches("void "))
        || [&short, plain].iter().any(|form| format!("::{}", squeezed(form)).ends_with(&qualified))
}

/// A mangled symbol's C++ declaration, as in `void scale<float>(float*, int)`.
pub fn demangle(symbol: &str) -> Option<String> {
    demangle_with(symbol, &DemangleOptions::new())
}

/// A symbol's C++ name without its parameters, or the symbol itself if it is not mangled.
pub fn short_name(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    demangle_with(symbol, &options).unwrap_or_else(|| symbol.into())
}

fn demangle_with(symbol: &str, options: &DemangleOptions) -> Option<String> {
    // Without the prefix, a name such as `f` would be read as the type `float`.
    let symbol = Symbol::new(symbol.starts_with("_Z").then_some(symbol)?).ok()?;
    let text = symbol.demangle_with_options(options).ok()?;
    // Numba keeps its settings in such tags, which nobody wants to read or type.
    let mut parts = text.split("[abi:");
    let first = parts.next();
    Some(first.into_iter().chain(parts.filter_map(|part| Some(part.split_once(']')?.1))).collect())
}

/// A function's name and parameters, one a line, as its program declares them.
pub fn signature(function: &Function) -> String {
    let params: String =
        function.params.iter().map(|p| format!("\n    {} {},", p.type_name, p.name)).collect();
    let end = if params.is_empty() { "" } else { "\n" };
    let results: Vec<_> = function.results.iter().map(|result| &*result.type_name).collect();
    let arrow = if results.is_empty() { "" } else { " -> " };
    format!("{}({params}{end}){arrow}{}", function.name, results.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_answers_to_each_form_of_its_name() {
        let symbol = "_ZN4blas5scaleIfEEvPT_i";
        for name in ["scale", "blas::scale", "scale<float>", "blas::scale<float>(float *, int)"] {
            assert!(answers_to(symbol, name), "{name}");
        }
        for name in ["cale", "blas", "scale<int>", ""] {
            assert!(!answers_to(symbol, name), "{name}");
        }
        assert_eq!(short_name("f"), "f");
        assert_eq!(short_name("_ZN8__main__7reverseB2v1B4cw51Ei"), "__main__::reverse");
    }
}
