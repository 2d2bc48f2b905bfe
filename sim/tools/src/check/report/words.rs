//! What a report says of races, unwritten values and stops.

use warpstep_engine::{AccessKind, Location, Stop};
use warpstep_launch::{FindingKind, stop_details};
use warpstep_uop::Space;

use super::sources::Sources;
use super::{Element, Report, Site};
use crate::check::callers::is_library;
use crate::check::{Cause, Finding, Hazard, Party, Place, Usage};
use crate::{Atlas, coordinates};

pub struct Writer<'a> {
    pub atlas: &'a Atlas<'a>,
    pub sources: Sources,
}

/// The smallest group that two threads are both in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Warp,
    Block,
    Cluster,
    Grid,
}

impl Writer<'_> {
    pub fn finding(&self, finding: &Finding) -> Report {
        match finding.cause {
            Cause::Race(hazard) => self.race(finding, hazard),
            Cause::Unwritten(usage) => self.unwritten(finding, usage),
            Cause::Overrun { variable, offset } => self.overrun(finding, variable, offset),
            Cause::OutsideMask(mask) => self.outside_mask(finding, mask),
            Cause::SplitBarrier => self.split_barrier(finding),
            Cause::EarlyResult => self.early_result(finding),
        }
    }

    /// `None` if it is no mistake of the kernel's.
    pub fn stop(&self, stop: &Stop, time: u64) -> Option<Report> {
        let kind = FindingKind::of_stop(stop.kind)?;
        let (block, thread) = (stop.thread.block, Some(stop.thread.thread));
        let verb = if stop.warps.is_empty() { "stops" } else { "waits" };
        let label = format!("{} {verb} here", self.who(block, thread));
        // A debug build calls what others inline, and the user's line is then a caller's.
        let sites =
            || stop.backtrace.iter().map(|&at| self.site((at, None), block, thread, label.clone()));
        let site = sites().min_by_key(|site| {
            (is_library(site.origins.last()), site.excerpt.is_none(), site.origins.is_empty())
        })?;
        Some(Report {
            kind,
            is_note: false,
            is_stop: true,
            message: stop.message.clone(),
            sites: vec![site],
            element: None,
            details: stop_details(&self.atlas.job.module, stop),
            help: None,
            time,
            count: 1,
        })
    }

    fn race(&self, finding: &Finding, hazard: Hazard) -> Report {
        let (later, earlier) = (&finding.party, finding.other.as_ref().unwrap_or(&finding.party));
        let (memory, relation) = (self.memory(finding.place), self.relation(later, earlier));
        let warp = self.atlas.job.module.target.warp_name;
        let threads = match relation {
            Relation::Warp => format!("two lanes of a {warp}"),
            Relation::Block => format!("two {warp}s of a block"),
            Relation::Cluster => "two blocks of a cluster".into(),
            Relation::Grid => "two blocks".into(),
        };
        let verbs = match [earlier, later].map(|party| party.access == Some(AccessKind::Load)) {
            [false, false] => "write",
            _ => "read and write",
        };
        let (message, help) = match hazard {
            Hazard::Unordered => (
                format!("{threads} {verbs} {memory} with nothing to order them"),
                Some(self.cure(relation, finding, earlier)),
            ),
            Hazard::NarrowScope => {
                let group = match relation {
                    Relation::Warp | Relation::Block => "block",
                    Relation::Cluster => "cluster",
                    Relation::Grid => "device",
                };
                (
                    format!("{threads} {verbs} {memory} at a scope that does not include them both"),
                    Some(format!("give both accesses the scope of the {group}")),
                )
            }
            Hazard::InFlight => (
                format!("{memory} is touched while an asynchronous operation is still using it"),
                Some("wait for the operation first; other threads also need a barrier after that wait".into()),
            ),
            Hazard::SameValue => {
                (format!("{threads} {verbs} {memory} in no order, but the value is the same either way"), None)
            }
        };
        let sites = vec![
            self.party(later, access(later), ""),
            self.party(earlier, access(earlier), "earlier, "),
        ];
        Report { help, ..self.report(FindingKind::DataRace, finding, message, sites) }
    }

    fn cure(&self, relation: Relation, finding: &Finding, earlier: &Party) -> String {
        let (module, later) = (&self.atlas.job.module, &finding.party);
        let barrier = |group: &str, call: &str| {
            // The examples are CUDA's, as is the word.
            let is_cuda = !module.origins.is_empty() && module.target.warp_name == "warp";
            let example = if is_cuda { format!(", as in `{call}`") } else { String::new() };
            format!("put a barrier of the {group} between them{example}")
        };
        let accesses = [later.access, earlier.access];
        match relation {
            _ if accesses.contains(&Some(AccessKind::Atomic)) && relation == Relation::Grid => {
                "make the other access atomic too, or order the two by a fence and a flag".into()
            }
            _ if later.location == earlier.location => {
                "give each thread an element of its own, let only one of them write, or use an atomic".into()
            }
            Relation::Warp if !finding.crosses_warps => barrier(module.target.warp_name, "__syncwarp()"),
            Relation::Warp | Relation::Block => barrier("block", "__syncthreads()"),
            Relation::Cluster => barrier("cluster", "cluster.sync()"),
            Relation::Grid => {
                "blocks run in any order: use an atomic, a fence and a flag, or a second launch".into()
            }
        }
    }

    fn unwritten(&self, finding: &Finding, usage: Usage) -> Report {
        let message =
            format!("{} is read before anything has written it", self.memory(finding.place));
        let used = match usage {
            Usage::Branch => "branches on it",
            Usage::Address => "uses it in an address",
            Usage::Result => "writes a result that depends on it",
        };
        let mut sites = vec![self.party(&finding.party, "reads it", "")];
        sites.extend(finding.other.iter().map(|user| self.party(user, used, "then ")));
        let help = match finding.place.map(|place| place.address.space) {
            Some(Space::Global) => "fill it before the launch, or write it before it is read",
            Some(Space::Shared) => {
                "shared memory starts with no value: write all that will be read"
            }
            _ => "give the variable a value on every path that leads here",
        };
        Report {
            help: Some(help.into()),
            ..self.report(FindingKind::UninitRead, finding, message, sites)
        }
    }

    pub(super) fn report(
        &self,
        kind: FindingKind,
        finding: &Finding,
        message: String,
        sites: Vec<Site>,
    ) -> Report {
        Report {
            kind,
            is_note: finding.cause.is_note(),
            is_stop: false,
            message,
            sites,
            element: finding.place.map(|place| self.element(place)),
            details: Vec::new(),
            help: None,
            time: finding.time,
            count: finding.count,
        }
    }

    /// A site at which `party` does a `deed`. `when` opens its label.
    pub(super) fn party(&self, party: &Party, deed: &str, when: &str) -> Site {
        let launch = &self.atlas.job.launch;
        let [width, height, _] = launch.block;
        let thread =
            party.thread.map(|flat| [flat % width, flat / width % height, flat / width / height]);
        let block = launch.block_at(party.block);
        let label = format!("{when}{} {deed}", self.who(block, thread));
        Site {
            access: party.access,
            ..self.site((party.location, party.caller), block, thread, label)
        }
    }

    fn site(
        &self,
        (location, caller): (Location, Option<Location>),
        block: [u32; 3],
        thread: Option<[u32; 3]>,
        label: String,
    ) -> Site {
        let origins_of = |at| self.atlas.job.module.origins_of(self.atlas.listing.inst(at));
        let origins = [location].into_iter().chain(caller).flat_map(origins_of);
        let origins: Vec<_> = origins.filter(|origin| origin.line > 0).cloned().collect();
        let excerpt = self.sources.excerpt(&origins);
        Site { location, block, thread, access: None, label, origins, excerpt }
    }

    fn who(&self, block: [u32; 3], thread: Option<[u32; 3]>) -> String {
        let launch = &self.atlas.job.launch;
        let thread = thread.map(|thread| format!(" thread {}", coordinates(thread, launch.block)));
        format!("block {}{}", coordinates(block, launch.grid), thread.unwrap_or_default())
    }

    fn relation(&self, a: &Party, b: &Party) -> Relation {
        let job = self.atlas.job;
        let warp = |party: &Party| party.thread.map(|thread| thread / job.module.target.warp_size);
        let cluster_blocks = u64::from(job.launch.cluster_size().iter().product::<u32>());
        match a.block == b.block {
            true if warp(a).is_some() && warp(a) == warp(b) => Relation::Warp,
            true => Relation::Block,
            false if a.block / cluster_blocks == b.block / cluster_blocks => Relation::Cluster,
            false => Relation::Grid,
        }
    }

    fn element(&self, Place { address, size }: Place) -> Element {
        let (atlas, frames) = (self.atlas, [(self.atlas.job.launch.function, 0)]);
        let address = atlas.job.launch.owner([0; 3], address).1;
        Element {
            buffer: atlas.find(address, &frames).map(|(region, _)| region.name.clone()),
            name: atlas.name_address(address, size, &frames),
        }
    }

    pub(super) fn memory(&self, place: Option<Place>) -> String {
        place.map_or("a register".into(), |place| format!("`{}`", self.element(place).name))
    }
}

pub(super) fn access(party: &Party) -> &'static str {
    match (party.access, party.is_asynchronous) {
        (Some(AccessKind::Load), false) => "reads it",
        (Some(AccessKind::Load), true) => "reads it asynchronously",
        (Some(AccessKind::Atomic), _) => "updates it atomically",
        (_, false) => "writes it",
        (_, true) => "writes it asynchronously",
    }
}
