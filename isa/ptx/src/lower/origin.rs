//! The table of high-level source lines, from `.loc` and `.file`.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpstep_uop::{IdVec, Origin, OriginId};

use crate::syntax::Place;

/// A place, and the call that it is inlined at.
type Entry = (Place, Option<OriginId>);

#[derive(Default)]
pub struct Origins {
    entries: IdVec<OriginId, Entry>,
    /// The first entries, which are those of the files that have ended.
    named: IdVec<OriginId, Origin>,
    ids: FxHashMap<Entry, OriginId>,
    /// `inlined_at` names only a place; the rest of its chain is in that place's latest `.loc`.
    latest: FxHashMap<Place, OriginId>,
    files: FxHashMap<u32, Arc<str>>,
}

impl Origins {
    pub fn name_file(&mut self, index: u32, name: &str) {
        self.files.insert(index, name.into());
    }

    /// The origin of what follows a `.loc`. Line 0 marks code that has none of its own.
    pub fn locate(&mut self, place: Place, inlined_at: Option<Place>) -> Option<OriginId> {
        let caller = inlined_at
            .and_then(|call| self.latest.get(&call).copied().or_else(|| self.locate(call, None)));
        let entry = (place, caller);
        let id = match place.line {
            0 => caller?,
            _ => *self.ids.entry(entry).or_insert_with(|| self.entries.push(entry)),
        };
        self.latest.insert(place, id);
        Some(id)
    }

    /// Names the sources, since `.file` may come after the code. The next file has its own numbers.
    pub fn end_file(&mut self) {
        for &(Place { file, line, column }, inlined_at) in
            self.entries.values().skip(self.named.len())
        {
            let name = self.files.entry(file).or_insert_with(|| format!("<file {file}>").into());
            self.named.push(Origin { file: Arc::clone(name), line, column, inlined_at });
        }
        self.ids.clear();
        self.latest.clear();
        self.files.clear();
    }

    pub fn finish(self) -> IdVec<OriginId, Origin> {
        self.named
    }
}
