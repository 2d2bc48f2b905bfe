//! A function's loops and dominators, told in terms of the blocks that its drawing has.

use std::collections::BTreeSet;

use warpstep_graph::Drawing;
use warpstep_uop::cfg::{Cfg, Loop, Tree};
use warpstep_uop::{BlockId, Function, text};

use crate::failure::Result;
use crate::terminal::Output;

/// Deeper levels of a tree are numbered, and indented no further.
const DEEPEST: usize = 32;

pub struct Structure<'a> {
    pub function: &'a Function,
    pub cfg: Cfg,
    pub loops: Vec<Loop>,
    drawing: &'a Drawing,
}

impl<'a> Structure<'a> {
    pub fn new(function: &'a Function, drawing: &'a Drawing) -> Self {
        let cfg = Cfg::new(function);
        Self { function, loops: cfg.loops(), cfg, drawing }
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.drawing.nodes().iter().map(|node| node.block)
    }

    pub fn is_drawn(&self, block: BlockId) -> bool {
        self.drawing.node(block).is_some_and(|node| node.block == block)
    }

    pub fn label(&self, block: BlockId) -> String {
        text::label(self.function, self.drawing.node(block).map_or(block, |node| node.block))
    }

    pub fn list(&self, blocks: impl IntoIterator<Item = BlockId>) -> String {
        let mut labels: Vec<_> = blocks.into_iter().map(|block| self.label(block)).collect();
        labels.dedup();
        if labels.is_empty() { "none".into() } else { labels.join(", ") }
    }

    pub fn write_loops(&self, out: &mut Output) -> Result<()> {
        let mut inner = vec![Vec::new(); self.loops.len()];
        let mut outermost = Vec::new();
        for (index, found) in self.loops.iter().enumerate() {
            found.parent.map_or(&mut outermost, |outer| &mut inner[outer]).push(index);
        }
        for indices in inner.iter_mut().chain([&mut outermost]) {
            indices.sort_by_key(|&index| self.loops[index].header);
        }
        for (depth, index) in depth_first(&outermost, |index| &inner[index]) {
            let nest = depth_first(&[index], |index| &inner[index]).into_iter();
            let all = nest.flat_map(|(_, index)| &self.loops[index].blocks).copied().collect();
            self.write_loop(out, &self.loops[index], &all, depth)?;
        }
        Ok(())
    }

    /// `all` has the blocks of the loops inside it too.
    fn write_loop(
        &self,
        out: &mut Output,
        found: &Loop,
        all: &BTreeSet<BlockId>,
        depth: usize,
    ) -> Result<()> {
        let Loop { header, ref blocks, irreducible, .. } = *found;
        let kind = if irreducible { "irreducible loop" } else { "loop" };
        let (indent, own) = (indent(depth), blocks.iter().copied().filter(|&id| self.is_drawn(id)));
        let entries = self.cfg.predecessors(header).filter(|from| all.contains(from));
        let latches: BTreeSet<_> = entries.flat_map(|from| self.drawn_before(from)).collect();
        let targets = all.iter().flat_map(|&block| self.cfg.successors(block));
        let exits: BTreeSet<_> = targets.filter(|to| !all.contains(to)).collect();
        writeln!(out, "\n{indent}{kind} at {}, depth {}", self.label(header), depth + 1)?;
        writeln!(out, "{indent}  blocks: {}", self.list(own))?;
        writeln!(out, "{indent}  back from: {}", self.list(latches))?;
        writeln!(out, "{indent}  exits to: {}", self.list(exits))
    }

    /// A block if it is drawn, and otherwise the drawn ones that lead to it.
    fn drawn_before(&self, block: BlockId) -> BTreeSet<BlockId> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![block]);
        while let Some(block) = pending.pop() {
            if seen.insert(block) && !self.is_drawn(block) {
                pending.extend(self.cfg.predecessors(block));
            }
        }
        seen.into_iter().filter(|&block| self.is_drawn(block)).collect()
    }

    pub fn write_dominators(&self, out: &mut Output) -> Result<()> {
        self.write_tree(out, "dominators", &self.cfg.dominators())?;
        self.write_tree(out, "post-dominators", &self.cfg.post_dominators())
    }

    fn write_tree(&self, out: &mut Output, title: &str, tree: &Tree) -> Result<()> {
        let (mut roots, mut children) = (Vec::new(), tree.side_table(Vec::new()));
        for block in tree.ids().filter(|&block| self.is_drawn(block)) {
            let mut above = std::iter::successors(tree[block], |&block| tree[block]);
            let parent = above.find(|&block| self.is_drawn(block));
            parent.map_or(&mut roots, |parent| &mut children[parent]).push(block);
        }
        writeln!(out, "\n{title}:")?;
        for (depth, block) in depth_first(&roots, |block| &children[block]) {
            writeln!(out, "  {}{}", indent(depth), self.label(block))?;
        }
        Ok(())
    }
}

/// The nodes of a forest, each with its depth and before its children.
fn depth_first<'a, T: Copy + 'a>(
    roots: &[T],
    children: impl Fn(T) -> &'a Vec<T>,
) -> Vec<(usize, T)> {
    let mut pending: Vec<_> = roots.iter().rev().map(|&root| (0, root)).collect();
    let mut order = Vec::new();
    while let Some((depth, node)) = pending.pop() {
        order.push((depth, node));
        pending.extend(children(node).iter().rev().map(|&child| (depth + 1, child)));
    }
    order
}

fn indent(depth: usize) -> String {
    let number = if depth > DEEPEST { format!("[{depth}] ") } else { String::new() };
    "  ".repeat(depth.min(DEEPEST)) + &number
}
