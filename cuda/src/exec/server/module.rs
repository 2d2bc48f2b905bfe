//! Loads and links modules.

use std::collections::HashMap;
use std::sync::Arc;

use warpstep_engine::{static_shared_bytes, uses_heap};
use warpstep_launch::container::{self, Unreadable};
use warpstep_launch::program;
use warpstep_uop::{FuncId, FunctionKind, Module, Passing, Space, VarId, limits};

use super::variables::Homes;
use super::{Code, Device, Failure, Result};
use crate::exec::protocol::{self, Param};

pub struct Loaded {
    pub module: Arc<Module>,
    pub kernels: HashMap<u32, Kernel>,
    homes: Homes,
}

pub struct Kernel {
    pub params: Vec<Param>,
    /// The address of each variable that it can reach, and that has a home.
    pub variables: Vec<(VarId, u64)>,
    pub is_watched: bool,
    pub uses_heap: bool,
    /// The warp instructions for each thread of its last launch.
    pub effort: Option<f64>,
    pub repeater: Option<warpstep_engine::Repeater>,
}

impl Device<'_> {
    pub(super) fn load(&mut self, image: Vec<u8>) -> Result<protocol::Module> {
        let name = self.next_name();
        let mut text = self.text(&name, image)?;
        if text.contains("cudaCGGetIntrinsicHandle") {
            text.extend([container::SEPARATOR, include_str!("grid_group.ptx")]);
        }
        let module = decode(&name, &text)?;
        let mut homes = Homes::new();
        if let Err(failure) = self.settle(&module, &mut homes) {
            self.vacate(&homes)?;
            return Err(failure);
        }
        let variable = |(&id, &allocation): (&u32, _)| protocol::Variable {
            name: module.variables[VarId(id)].name.clone(),
            allocation,
        };
        let variables = homes.iter().map(variable).collect();
        let (mut kernels, mut described) = (HashMap::new(), Vec::new());
        for (id, function) in module.functions.iter() {
            if function.kind == FunctionKind::Kernel && function.is_defined() {
                let used: Vec<_> = module.reachable_variables(id).collect();
                let description = describe(&module, id, &used);
                let home = |&id: &VarId| Some((id, homes.get(&id.0)?.address));
                let kernel = Kernel {
                    params: description.params.clone(),
                    variables: used.iter().filter_map(home).collect(),
                    is_watched: self.settings.watched.includes(&function.name),
                    uses_heap: uses_heap(&module, id),
                    effort: None,
                    repeater: None,
                };
                kernels.insert(id.0, kernel);
                described.push(description);
            }
        }
        self.modules.insert(self.loads, Loaded { module: Arc::new(module), kernels, homes });
        Ok(protocol::Module { id: self.loads, kernels: described, variables })
    }

    pub(super) fn unload(&mut self, module: u32) -> Result<()> {
        let loaded = self.modules.remove(&module).ok_or(Code::InvalidHandle)?;
        self.vacate(&loaded.homes)
    }

    pub(super) fn link(&mut self, images: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        let name = self.next_name();
        let texts = images.into_iter().map(|image| self.text(&name, image));
        let text = texts.collect::<Result<Vec<_>>>()?.join(container::SEPARATOR);
        decode(&name, &text)?;
        Ok((text + "\0").into_bytes())
    }

    fn next_name(&mut self) -> String {
        self.loads += 1;
        format!("module{}.ptx", self.loads)
    }

    fn text(&self, name: &str, image: Vec<u8>) -> Result<String> {
        let ptx = container::ptx(&image, self.settings.arch).map_err(|why| {
            let lacks_ptx = why == Unreadable::MachineCode;
            let code = if lacks_ptx { Code::NoBinaryForGpu } else { Code::InvalidImage };
            code.because(name.trim_end_matches(".ptx"), format!("cannot load a module: {why}"))
        })?;
        let code = if ptx.is_some() { Code::NoBinaryForGpu } else { Code::InvalidPtx };
        let text = String::from_utf8_lossy(ptx.as_ref().unwrap_or(&image));
        let arch = self.settings.arch;
        let mut targets = text.split(container::SEPARATOR).filter_map(target);
        if let Some((number, suffix)) = targets.find(|&target| !runs_on(target, arch)) {
            let message = format!(
                "cannot load a module: it is for sm_{number}{suffix}, and the device is sm_{arch}; \
                 build it for sm_{arch}, or run `warpstep exec --arch sm_{number}`"
            );
            return Err(code.because(name.trim_end_matches(".ptx"), message));
        }
        Ok(text.trim_end_matches('\0').into())
    }
}

fn decode(name: &str, text: &str) -> Result<Module> {
    let module = program::decode_ptx(name, text);
    let module = module.map_err(|error| Failure(Code::InvalidPtx, Some(error)))?;
    if module.target.address_width.bytes() != 8 {
        return Err(Code::InvalidPtx.because(name, "a module must have 64-bit addresses"));
    }
    Ok(module)
}

/// The number and suffix of a file's `.target`.
fn target(text: &str) -> Option<(u32, &str)> {
    let line = text.lines().find_map(|line| line.trim_start().strip_prefix(".target"))?;
    let word = line.split_once("sm_")?.1.split(|it: char| !it.is_ascii_alphanumeric()).next()?;
    let digits = word.trim_end_matches(['a', 'f']);
    Some((digits.parse().ok()?, &word[digits.len()..]))
}

/// The suffix `a` ties PTX to one architecture, and `f` to one family.
fn runs_on((number, suffix): (u32, &str), arch: u32) -> bool {
    match suffix {
        "a" => number == arch,
        "f" => number <= arch && number / 10 == arch / 10,
        _ => number <= arch,
    }
}

fn describe(module: &Module, id: FuncId, used: &[VarId]) -> protocol::Kernel {
    let function = &module.functions[id];
    let mut end = 0u32;
    let params = function.params.iter().map(|param| {
        let align = match param.passing {
            Passing::Memory(id) => module.variables[id].align,
            Passing::Registers(_) => param.size.max(1),
        };
        let offset = end.next_multiple_of(align);
        end = offset + param.size;
        Param { offset, bytes: param.size }
    });
    let narrow = |bytes: u64| bytes.try_into().unwrap_or(u32::MAX);
    let bytes_in = |space| {
        let variables = used.iter().map(|&id| &module.variables[id]).filter(|it| it.space == space);
        narrow(variables.filter_map(|it| it.size).fold(0, u64::saturating_add))
    };
    let required = function.block_size.map(|sides| sides.into_iter().fold(1, u32::saturating_mul));
    let bounds = [required, function.max_threads].into_iter().flatten();
    protocol::Kernel {
        id: id.0,
        name: function.name.clone(),
        params: params.collect(),
        shared_bytes: narrow(static_shared_bytes(module, id)),
        const_bytes: bytes_in(Space::Const),
        local_bytes: bytes_in(Space::Local),
        max_threads: bounds.fold(limits::BLOCK_THREADS.max as u32, u32::min),
        cluster: function.cluster_size,
    }
}
