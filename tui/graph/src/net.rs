//! Bundles edges into nets, whose lines may join.
//!
//! A net has one source or one target, so following its lines never leads to a wrong block.

use std::collections::BTreeMap;

use warpstep_uop::BlockId;

use crate::EdgeKind;
use crate::flow::Flow;
use crate::rank::Ranks;

/// How a net travels, in the order of its ports from left to right.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// Up a trunk on the left.
    Back,
    /// Straight to the next rank.
    Next,
    /// Down a trunk on the right.
    Ahead,
}

pub struct Net {
    pub way: Way,
    /// The kind of the lines that its edges share.
    pub kind: EdgeKind,
    /// Each with the kind of its own edge, which is never `Back`.
    pub sources: Vec<(BlockId, EdgeKind)>,
    pub targets: Vec<BlockId>,
}

pub fn bundle(flow: &Flow, ranks: &Ranks) -> Vec<Net> {
    let mut nets = BTreeMap::new();
    for &from in &flow.blocks {
        for edge in &flow.edges[from] {
            let way = match ranks.place[edge.to].rank.saturating_sub(ranks.place[from].rank) {
                0 => Way::Back,
                1 => Way::Next,
                _ => Way::Ahead,
            };
            let kind = if way == Way::Back { EdgeKind::Back } else { edge.kind };
            let fans_out = edge.kind == EdgeKind::Switch;
            let shared = ranks.place[if fans_out { from } else { edge.to }];
            let empty = Net { way, kind, sources: Vec::new(), targets: Vec::new() };
            let net = nets.entry((way, fans_out, shared)).or_insert(empty);
            if net.kind != kind {
                net.kind = EdgeKind::Jump;
            }
            if !fans_out || net.sources.is_empty() {
                net.sources.push((from, edge.kind));
            }
            if fans_out || net.targets.is_empty() {
                net.targets.push(edge.to);
            }
        }
    }
    nets.into_values().collect()
}
