//! What a report says of overruns, divergence, early results and deadlocks.

use warpstep_launch::program::short_name;
use warpstep_launch::{FindingKind, counted, first_few};
use warpstep_uop::VarId;

use super::Report;
use super::words::{Writer, access};
use crate::check::{Awaited, Finding, Party, Wait};

impl Writer<'_> {
    pub(super) fn overrun(&self, finding: &Finding, variable: VarId, offset: i64) -> Report {
        let variable = &self.atlas.job.module.variables[variable];
        let (name, size) = (short_name(&variable.name), finding.place.map_or(0, |it| it.size));
        let extent = variable.size.map(|size| format!(", which has {}", counted(size, "byte")));
        let message = format!(
            "a {size}-byte access at offset {offset} of `{name}`{}",
            extent.unwrap_or_default()
        );
        let sites = vec![self.party(&finding.party, access(&finding.party), "")];
        Report {
            details: vec![format!("it lands on {}", self.memory(finding.place))],
            help: Some("check the index, or make the variable larger".into()),
            ..self.report(FindingKind::OutOfBounds, finding, message, sites)
        }
    }

    pub(super) fn outside_mask(&self, finding: &Finding, mask: u64) -> Report {
        let lane = finding.party.thread.unwrap_or(0) % self.atlas.job.module.target.warp_size;
        let message =
            format!("lane {lane} synchronises with the mask {mask:#x}, which leaves it out");
        let sites = vec![self.party(&finding.party, "is not in its own mask", "")];
        Report {
            help: Some(
                "name every lane that comes here, or keep the others away by a branch".into(),
            ),
            ..self.report(FindingKind::BarrierDivergence, finding, message, sites)
        }
    }

    pub(super) fn split_barrier(&self, finding: &Finding) -> Report {
        let warp = self.atlas.job.module.target.warp_name;
        let message = format!("the lanes of a {warp} come to different barriers");
        let mut sites = vec![self.party(&finding.party, "arrives here", "")];
        sites.extend(finding.other.iter().map(|other| self.party(other, "arrives here", "but ")));
        Report {
            help: Some("move the barrier out of the branch, so that all lanes share it".into()),
            ..self.report(FindingKind::BarrierDivergence, finding, message, sites)
        }
    }

    pub(super) fn early_result(&self, finding: &Finding) -> Report {
        let message = "the result of an asynchronous product is used before its wait".into();
        let mut sites = vec![self.party(&finding.party, "uses it", "")];
        sites.extend(finding.other.iter().map(|other| self.party(other, "starts it", "earlier, ")));
        Report {
            help: Some("commit the product's group, and wait for that group first".into()),
            ..self.report(FindingKind::DataRace, finding, message, sites)
        }
    }

    /// One line of a deadlock's details.
    pub(super) fn wait(&self, Wait { waiter, awaited }: &Wait) -> String {
        let (module, warp) = (&self.atlas.job.module, self.atlas.job.module.target.warp_name);
        let line = |party: &Party| {
            let site = self.party(party, "", "");
            let source = super::sources::users_part(&site.origins).first().map(super::place);
            source.unwrap_or_else(|| module.source.place(site.span(module)))
        };
        let deed = match awaited {
            Awaited::Barrier { missing, .. } if missing.is_empty() => {
                format!("waits for more {warp}s than are left")
            }
            Awaited::Barrier { missing, .. } => {
                let plural = if missing.len() == 1 { "" } else { "s" };
                format!("waits for {warp}{plural} {}", first_few(missing.iter()))
            }
            Awaited::Memory { place, writer, .. } => {
                let change = writer.map_or("nothing has changed".into(), |writer| {
                    self.party(&writer, &format!("last changed, at {}", line(&writer)), "").label
                });
                format!("polls {}, which {change}", self.memory(Some(*place)))
            }
        };
        self.party(waiter, &deed, &format!("at {}, ", line(waiter))).label
    }
}
