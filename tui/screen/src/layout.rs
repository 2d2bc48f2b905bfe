//! Where the panes go at each size of terminal.

use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};

use crate::panes::PaneId::{self, *};

/// A place for one of several panes, with a tab for each on its first row.
#[derive(Clone, Copy)]
pub struct Slot {
    pub area: Rect,
    pub tabs: &'static [PaneId],
}

/// What the panes would like.
pub struct Needs {
    pub has_source: bool,
    pub lane_rows: usize,
    pub warps: u32,
    pub output_rows: usize,
}

/// The rows of the header, the panes, a hint, the timeline and the key bar.
pub fn rows(screen: Rect, has_hint: bool) -> [Rect; 5] {
    Layout::vertical([Length(1), Fill(1), Length(has_hint.into()), Length(1), Length(1)])
        .areas(screen)
}

pub fn slots(body: Rect, needs: &Needs) -> Vec<Slot> {
    let usual = (body.height / 9).max(3);
    let wanted = needs.output_rows.min(usize::from(body.height) * 3 / 4) as u16;
    let [above, output] = Layout::vertical([Fill(1), Length(wanted.max(usual) + 1)]).areas(body);
    let lanes = needs.lane_rows as u16 + 1;
    let mut slots = match (body.width, body.height) {
        (..70, _) => vec![slot(above, &PaneId::ALL[..8])],
        (160.., 42..) => large(above, lanes.max(needs.warps.min(8) as u16), needs.has_source),
        (100.., 30..) => medium(above, lanes, needs.has_source),
        _ => small(above, lanes),
    };
    slots.push(slot(output, &[Output]));
    slots
}

fn small(area: Rect, lanes: u16) -> Vec<Slot> {
    let [main, side] = columns(area, 56);
    let [top, bottom] = Layout::vertical([Length(lanes), Fill(1)]).areas(side);
    vec![
        slot(main, &[Graph, Program, Source]),
        slot(top, &[Lanes, Warps]),
        slot(bottom, &[Registers, Memory, MicroOps]),
    ]
}

fn medium(area: Rect, lanes: u16, has_source: bool) -> Vec<Slot> {
    let [main, side] = columns(area, 59);
    let [text, middle, bottom] = Layout::vertical([Fill(2), Length(lanes), Fill(3)]).areas(side);
    vec![
        slot(main, &[Graph]),
        slot(text, if has_source { &[Source, Program] } else { &[Program, Source] }),
        slot(middle, &[Lanes, Warps]),
        slot(bottom, &[Registers, Memory, MicroOps]),
    ]
}

fn large(area: Rect, lanes: u16, has_source: bool) -> Vec<Slot> {
    let [main, side] = columns(area, 44);
    let [text, threads, registers, bottom] =
        Layout::vertical([Fill(4), Length(lanes + 1), Fill(4), Fill(5)]).areas(side);
    let ([program, source], [lanes, warps]) = (columns(text, 50), columns(threads, 50));
    let [memory, micro_ops] = columns(bottom, 50);
    let mut slots = vec![slot(main, &[Graph])];
    if has_source {
        slots.extend([slot(program, &[Program]), slot(source, &[Source])]);
    } else {
        slots.push(slot(text, &[Program, Source]));
    }
    slots.extend([
        slot(lanes, &[Lanes]),
        slot(warps, &[Warps]),
        slot(registers, &[Registers]),
        slot(memory, &[Memory]),
        slot(micro_ops, &[MicroOps]),
    ]);
    slots
}

/// With a column between them, for a rule.
fn columns(area: Rect, percent: u16) -> [Rect; 2] {
    Layout::horizontal([Percentage(percent), Fill(1)]).spacing(1).areas(area)
}

fn slot(area: Rect, tabs: &'static [PaneId]) -> Slot {
    Slot { area, tabs }
}
