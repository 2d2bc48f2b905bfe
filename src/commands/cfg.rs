//! `warpstep cfg`.

use warpstep_launch::{counted, program};
use warpstep_uop::cfg::{Cfg, Loop};
use warpstep_uop::{Block, BlockId, FuncId, Function, InstId, Module, Terminator, text};

use crate::failure::{Result, Status};
use crate::listing;
use crate::options::ProgramArgs;
use crate::terminal::Output;

/// Draw the control-flow graph
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpstep cfg collatz.ptx
  warpstep cfg collatz.ptx --format dot | dot -Tsvg > collatz.svg")]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,
    /// How to draw it
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A listing of blocks, edges, rejoin points and loops
    Text,
    /// Input for Graphviz
    Dot,
}

pub fn execute(args: &Args, out: &mut Output) -> Result {
    let (module, functions) = args.program.load()?;
    match args.format {
        Format::Text => {
            for (index, &id) in functions.iter().enumerate() {
                write!(out, "{}", if index == 0 { "" } else { "\n" })?;
                list(out, &module, &module.functions[id])?;
            }
        }
        Format::Dot => {
            writeln!(out, "digraph {{\n  node [shape=box, fontname=monospace];")?;
            functions.iter().try_for_each(|&id| draw(out, &module, id))?;
            writeln!(out, "}}")?;
        }
    }
    Ok(Status::Success)
}

fn list(out: &mut Output, module: &Module, function: &Function) -> Result<()> {
    let cfg = Cfg::new(function);
    let (rejoins, loops) = (cfg.post_dominators(), cfg.loops());
    let label = |block| text::label(function, block);
    let (name, blocks) = (program::short_name(&function.name), function.blocks.len());
    writeln!(out, "{name}: {}, {}", counted(blocks, "block"), counted(loops.len(), "loop"))?;
    for (id, block) in function.blocks.iter() {
        writeln!(out, "\n{}:", label(id))?;
        for (line, instruction) in instructions(module, function, block) {
            writeln!(out, "{line:6}  {instruction}")?;
        }
        for (target, condition) in edges(&block.terminator) {
            let condition = condition.map(|text| format!(" ({text})")).unwrap_or_default();
            writeln!(out, "    -> {}{condition}", label(target))?;
        }
        match (cfg.successors(id).count(), rejoins[id]) {
            (0, _) => writeln!(out, "    -> {}", text::terminator(function, &block.terminator))?,
            (1, _) => {}
            (_, Some(rejoin)) => writeln!(out, "    lanes rejoin at {}", label(rejoin))?,
            (_, None) => writeln!(out, "    lanes do not rejoin in this function")?,
        }
    }
    for (index, Loop { header, blocks, parent, irreducible }) in loops.iter().rev().enumerate() {
        let kind = if *irreducible { "irreducible loop" } else { "loop" };
        let inside = parent.map(|outer| format!(", inside that at {}", label(loops[outer].header)));
        let members: Vec<_> = blocks.iter().map(|&block| label(block)).collect();
        let (gap, inside) = (if index == 0 { "\n" } else { "" }, inside.unwrap_or_default());
        writeln!(out, "{gap}{kind} at {}{inside}: {}", label(*header), members.join(", "))?;
    }
    Ok(())
}

fn draw(out: &mut Output, module: &Module, id: FuncId) -> Result<()> {
    let function = &module.functions[id];
    let name = escaped(&program::short_name(&function.name));
    writeln!(out, "  subgraph cluster_{id} {{\n    label=\"{name}\";")?;
    for (from, block) in function.blocks.iter() {
        let mut label = escaped(&text::label(function, from)) + ":\\l";
        for (_, instruction) in instructions(module, function, block) {
            // Graphviz limits the length of one string, but joins any number of them.
            label += &format!("\"\n      + \"  {}\\l", escaped(&instruction));
        }
        writeln!(out, "    {id}_{from} [label=\"{label}\"];")?;
        for (to, condition) in edges(&block.terminator) {
            let label = condition.map(|text| format!(" [label=\"{text}\"]")).unwrap_or_default();
            writeln!(out, "    {id}_{from} -> {id}_{to}{label};")?;
        }
    }
    writeln!(out, "  }}")
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// A block's source instructions, each with its line.
fn instructions(module: &Module, function: &Function, block: &Block) -> Vec<(u32, String)> {
    let mut insts: Vec<_> = block.uops.iter().map(|uop| uop.inst).collect();
    insts.push(block.terminator_inst);
    insts.dedup();
    let numbered = |inst: InstId| {
        let text = listing::instruction(module, function, inst)?;
        Some((module.source.line(function.insts[inst].span), text))
    };
    insts.into_iter().filter_map(numbered).collect()
}

/// Each way on from a block, and when it is taken if there is a choice.
fn edges(terminator: &Terminator) -> Vec<(BlockId, Option<String>)> {
    match terminator {
        Terminator::Jump(target) => vec![(*target, None)],
        Terminator::Branch { taken, fallthrough, .. } => {
            vec![(*taken, Some("taken".into())), (*fallthrough, Some("not taken".into()))]
        }
        Terminator::Switch { cases, default, .. } => {
            let cases =
                cases.iter().map(|(value, target)| (*target, Some(format!("case {value}"))));
            cases.chain([(*default, Some("default".into()))]).collect()
        }
        Terminator::Return | Terminator::Exit | Terminator::Trap(_) => Vec::new(),
    }
}
