//! `warpstep info`.

use std::collections::BTreeMap;

use warpstep_engine::static_shared_bytes;
use warpstep_launch::{counted, program};
use warpstep_uop::{FuncId, Function, FunctionKind, Module, Space, Symbol, Variable, text};

use crate::failure::{Result, Status};
use crate::options::ProgramArgs;
use crate::terminal::Output;

/// List a program's kernels with their parameters, registers and shared memory
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpstep info saxpy.ptx")]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
}

pub fn execute(args: &Args, out: &mut Output) -> Result {
    let (module, functions) = args.program.load()?;
    let target = &module.target;
    let bits = target.address_width.bits();
    writeln!(out, "{}: {}, {bits}-bit addresses", module.source.name(), target.description)?;
    for id in functions {
        let function = &module.functions[id];
        let kind = if function.kind == FunctionKind::Kernel { "kernel" } else { "function" };
        writeln!(out, "\n{kind} {}", program::signature(function))?;
        for (name, value) in facts(&module, id) {
            writeln!(out, "  {name:<14} {value}")?;
        }
    }
    let mut variables = module.variables.values().filter(|v| v.owner.is_none()).peekable();
    if variables.peek().is_some() {
        writeln!(out, "\nvariables")?;
    }
    for variable in variables {
        let size = variable.size.map_or("sized by the launch".into(), |size| counted(size, "byte"));
        let external = if variable.external { ", external" } else { "" };
        writeln!(out, "  {} {}: {size}{external}", text::word(variable.space), variable.name)?;
    }
    Ok(Status::Success)
}

fn facts(module: &Module, id: FuncId) -> impl Iterator<Item = (&str, String)> {
    let function = &module.functions[id];
    let instructions = function.insts.values().filter(|inst| !inst.implicit).count();
    let blocks = counted(function.blocks.len(), "basic block");
    let is_dynamic = |symbol| match symbol {
        Symbol::Variable(id) => {
            matches!(module.variables[id], Variable { space: Space::Shared, size: None, .. })
        }
        Symbol::Function(_) => false,
    };
    let dynamic = module.reachable_from(id).into_iter().any(is_dynamic);
    let shared = counted(static_shared_bytes(module, id), "byte");
    let is_local = |v: &&Variable| v.owner == Some(id) && v.space == Space::Local;
    let local: u64 = module.variables.values().filter(is_local).filter_map(|v| v.size).sum();
    let facts = [
        ("C++ name", program::demangle(&function.name)),
        ("instructions", Some(format!("{instructions} in {blocks}"))),
        ("registers", Some(registers(function))),
        ("shared memory", Some(shared + if dynamic { ", and dynamic" } else { "" })),
        ("local memory", (local > 0).then(|| counted(local, "byte"))),
        ("block", function.block_size.map(|size| format!("exactly {size:?}"))),
        ("threads", function.max_threads.map(|most| format!("at most {most} in a block"))),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

/// The source's own registers, by width.
fn registers(function: &Function) -> String {
    let mut counts = BTreeMap::new();
    for register in function.registers.values().filter(|register| register.name.is_some()) {
        *counts.entry(register.width.bits()).or_insert(0) += 1;
    }
    let parts = counts.into_iter().map(|(bits, count)| match bits {
        1 => counted(count, "predicate"),
        _ => format!("{count} of {bits} bits"),
    });
    parts.reduce(|all, part| format!("{all}, {part}")).unwrap_or("none".into())
}
