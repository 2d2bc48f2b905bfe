//! The panes, a file each.

mod format;
mod graph;
pub mod lanes;
pub mod marks;
mod memory;
mod micro_ops;
mod output;
mod program;
mod registers;
mod source;
mod text;
mod warps;

use warpstep_debug::Session;

use crate::Setup;
use crate::canvas::Canvas;

pub trait Pane {
    /// Gives a caption, to go beside its name.
    fn draw(&mut self, canvas: &mut Canvas, session: &Session) -> String;

    fn scroll(&mut self, right: isize, down: isize);

    /// Goes back to showing where the run stands.
    fn follow(&mut self) {}
}

/// In the order of their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PaneId {
    Graph,
    Program,
    Source,
    Lanes,
    Warps,
    Registers,
    Memory,
    MicroOps,
    Output,
}

impl PaneId {
    pub const ALL: [Self; 9] = {
        use PaneId::*;
        [Graph, Program, Source, Lanes, Warps, Registers, Memory, MicroOps, Output]
    };

    pub fn name(self) -> &'static str {
        ["Graph", "Program", "Source", "Lanes", "Warps", "Registers", "Memory", "µops", "Output"]
            [self as usize]
    }
}

pub struct Panes {
    pub graph: graph::Graph,
    program: program::Program,
    pub source: source::SourceFiles,
    lanes: lanes::Lanes,
    warps: warps::Warps,
    pub registers: registers::Registers,
    pub memory: memory::Memory,
    micro_ops: micro_ops::MicroOps,
    pub output: output::Output,
}

impl Panes {
    pub fn new(session: &Session, setup: &Setup) -> Self {
        let mut panes = Self {
            graph: Default::default(),
            program: Default::default(),
            source: source::SourceFiles::new(session, &setup.sources),
            lanes: Default::default(),
            warps: Default::default(),
            registers: Default::default(),
            memory: memory::Memory::new(session, setup.no_colour),
            micro_ops: Default::default(),
            output: output::Output::new(&setup.greeting),
        };
        panes.refresh(session);
        panes
    }

    pub fn get(&mut self, id: PaneId) -> &mut dyn Pane {
        match id {
            PaneId::Graph => &mut self.graph,
            PaneId::Program => &mut self.program,
            PaneId::Source => &mut self.source,
            PaneId::Lanes => &mut self.lanes,
            PaneId::Warps => &mut self.warps,
            PaneId::Registers => &mut self.registers,
            PaneId::Memory => &mut self.memory,
            PaneId::MicroOps => &mut self.micro_ops,
            PaneId::Output => &mut self.output,
        }
    }

    /// Notes what a command has changed.
    pub fn refresh(&mut self, session: &Session) {
        self.registers.refresh(session);
        self.memory.refresh(session);
    }

    pub fn follow(&mut self) {
        PaneId::ALL.into_iter().for_each(|id| self.get(id).follow());
    }
}

/// Why a pane about the focused thread is empty.
fn absence(session: &Session) -> &'static str {
    match session.now().outcome() {
        Some(_) => "The run has ended. S steps back, and g goes to the start.",
        None => "The focused thread has exited.",
    }
}
