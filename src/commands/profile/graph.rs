//! A profile as a graph, coloured by heat.

use std::collections::HashMap;

use warpstep_engine::Location;
use warpstep_tools::Listing;
use warpstep_tools::profile::{Counts, Profile, heat};

use crate::dot::{self, Decoration};
use crate::failure::Result;
use crate::terminal::Output;

/// From cold to hot, and all light enough for black text.
const COLOURS: [&str; 5] = ["#d6e6f5", "#d5f0e0", "#fff3b8", "#ffc98a", "#ff9485"];

struct Heat<'a> {
    counts: HashMap<Location, &'a Counts>,
    most: u64,
}

pub fn write(out: &mut Output, listing: &Listing, profile: &Profile) -> Result<()> {
    let rows = &profile.instructions;
    let heat = Heat {
        counts: rows.iter().map(|row| (row.location, &row.counts)).collect(),
        most: rows.iter().map(|row| row.counts.executions).max().unwrap_or(0),
    };
    let mut functions: Vec<_> = rows.iter().map(|row| row.location.function).collect();
    functions.dedup();
    dot::write(out, listing.module, &functions, &heat)
}

impl Decoration for Heat<'_> {
    fn block(&self, first: Location) -> Option<(String, &'static str)> {
        let Counts { executions, active_lanes, .. } = **self.counts.get(&first)?;
        let remark = format!("×{executions}, {:.1} lanes", active_lanes as f64 / executions as f64);
        Some((remark, COLOURS[heat(executions, self.most, COLOURS.len())?]))
    }

    fn instruction(&self, at: Location) -> Option<String> {
        let counts = self.counts.get(&at)?;
        let troubles = [
            (counts.divergent_branches, "divergent"),
            (counts.sectors - counts.ideal_sectors, "excess sectors"),
            (counts.bank_conflicts, "conflicts"),
            (counts.atomic_collisions, "collisions"),
        ];
        let present = troubles.iter().filter(|(count, _)| *count > 0);
        let remarks: Vec<_> = present.map(|(count, name)| format!("{name}: {count}")).collect();
        (!remarks.is_empty()).then(|| remarks.join(", "))
    }
}
