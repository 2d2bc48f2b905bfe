//! `warpstep cfg`.

use warpstep_graph::Drawing;
use warpstep_launch::{counted, program};
use warpstep_uop::cfg::{Cfg, Loop};
use warpstep_uop::{FuncId, Module, text};

use crate::dot;
use crate::failure::{Result, Status};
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
        Format::Dot => dot::write(out, &module, &functions, &())?,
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
