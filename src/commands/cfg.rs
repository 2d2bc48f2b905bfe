//! `warpstep cfg`.

use warpstep_graph::Drawing;
use warpstep_launch::{counted, program};
use warpstep_uop::cfg::{Cfg, Loop};
use warpstep_uop::{Block, BlockId, FuncId, Function, Module, Terminator, text};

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
    /// How much of each block the text format shows
    #[arg(long, default_value = "instructions")]
    zoom: Zoom,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Zoom {
    /// Every instruction
    Instructions,
    /// The first and the last instruction
    Ends,
    /// Only the label
    Labels,
}

impl From<Zoom> for warpstep_graph::Zoom {
    fn from(zoom: Zoom) -> Self {
        match zoom {
            Zoom::Instructions => Self::Instructions,
            Zoom::Ends => Self::Ends,
            Zoom::Labels => Self::Labels,
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Boxes and arrows, then the rejoin points and loops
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
                draw_text(out, &module, id, args.zoom)?;
            }
        }
        Format::Dot => {
            writeln!(out, "digraph {{\n  node [shape=box, fontname=monospace];")?;
            functions.iter().try_for_each(|&id| draw_dot(out, &module, id))?;
            writeln!(out, "}}")?;
        }
    }
    Ok(Status::Success)
}

fn draw_text(out: &mut Output, module: &Module, id: FuncId, zoom: Zoom) -> Result<()> {
    let function = &module.functions[id];
    let drawing = Drawing::new(module, id, zoom.into());
    let cfg = Cfg::new(function);
    let (rejoins, loops) = (cfg.post_dominators(), cfg.loops());
    let label = |block| text::label(function, drawing.node(block).map_or(block, |node| node.block));
    let (name, blocks) = (program::short_name(&function.name), drawing.nodes().len());
    writeln!(out, "{name}: {}, {}", counted(blocks, "block"), counted(loops.len(), "loop"))?;
    write!(out, "\n{drawing}")?;
    let blocks = drawing.nodes().iter().map(|node| node.block);
    for (index, block) in blocks.filter(|&block| cfg.successors(block).count() > 1).enumerate() {
        let fate = match rejoins[block] {
            Some(rejoin) => format!("rejoin at {}", label(rejoin)),
            None => "do not rejoin in this function".into(),
        };
        let gap = if index == 0 { "\n" } else { "" };
        writeln!(out, "{gap}lanes that part at {} {fate}", label(block))?;
    }
    for (index, Loop { header, blocks, parent, irreducible }) in loops.iter().rev().enumerate() {
        let kind = if *irreducible { "irreducible loop" } else { "loop" };
        let inside = parent.map(|outer| format!(", inside that at {}", label(loops[outer].header)));
        let is_drawn = |block: &_| drawing.node(*block).is_some_and(|node| node.block == *block);
        let members: Vec<_> = blocks.iter().copied().filter(is_drawn).map(label).collect();
        let (gap, inside) = (if index == 0 { "\n" } else { "" }, inside.unwrap_or_default());
        writeln!(out, "{gap}{kind} at {}{inside}: {}", label(*header), members.join(", "))?;
    }
    Ok(())
}

fn draw_dot(out: &mut Output, module: &Module, id: FuncId) -> Result<()> {
    let function = &module.functions[id];
    let name = escaped(&program::short_name(&function.name));
    writeln!(out, "  subgraph cluster_{id} {{\n    label=\"{name}\";")?;
    for (from, block) in function.blocks.iter() {
        let mut label = escaped(&text::label(function, from)) + ":\\l";
        for instruction in instructions(module, function, block) {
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

/// A block's source instructions.
fn instructions(module: &Module, function: &Function, block: &Block) -> Vec<String> {
    let mut insts: Vec<_> = block.uops.iter().map(|uop| uop.inst).collect();
    insts.push(block.terminator_inst);
    insts.dedup();
    insts.into_iter().filter_map(|inst| listing::instruction(module, function, inst)).collect()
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
