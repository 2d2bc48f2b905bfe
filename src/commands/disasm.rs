//! `warpstep disasm`.

use warpstep_launch::program;
use warpstep_uop::{Function, Module, text};

use crate::failure::{Result, Status};
use crate::listing;
use crate::options::ProgramArgs;
use crate::terminal::Output;

/// The width of the column of source instructions.
const SOURCE_WIDTH: usize = 44;

/// Show the micro-ops beside the instructions that they came from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpstep disasm saxpy.ptx --kernel saxpy")]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
}

pub fn execute(args: &Args, out: &mut Output) -> Result {
    let (module, functions) = args.program.load()?;
    for (index, &id) in functions.iter().enumerate() {
        let function = &module.functions[id];
        writeln!(out, "{}{}", if index == 0 { "" } else { "\n" }, program::signature(function))?;
        list(out, &module, function)?;
    }
    Ok(Status::Success)
}

fn list(out: &mut Output, module: &Module, function: &Function) -> Result<()> {
    let mut shown_origin = None;
    for (id, block) in function.blocks.iter() {
        writeln!(out, "{}:", text::label(function, id))?;
        let uops = block.uops.iter().map(|uop| (uop.inst, text::uop(module, function, uop)));
        let terminator = (block.terminator_inst, text::terminator(function, &block.terminator));
        let mut previous = None;
        for (id, uop) in uops.chain([terminator]) {
            let is_first = previous.replace(id) != Some(id);
            let Some(source) =
                is_first.then(|| listing::instruction(module, function, id)).flatten()
            else {
                writeln!(out, "{:6}  {:SOURCE_WIDTH$} | {uop}", "", "")?;
                continue;
            };
            let inst = &function.insts[id];
            let origin = module.origins_of(inst).next().map(|origin| (&origin.file, origin.line));
            if let Some((file, line)) = origin.filter(|_| origin != shown_origin) {
                writeln!(out, "{:6}  // {file}:{line}", "")?;
                shown_origin = origin;
            }
            writeln!(out, "{:6}  {source:SOURCE_WIDTH$} | {uop}", module.source.line(inst.span))?;
        }
    }
    Ok(())
}
