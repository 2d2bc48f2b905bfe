//! User objects, with which a program ties the life of its own resources to that of graphs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;

use crate::error::{Error, Result};
use crate::ffi::{Handle, Out, require};
use crate::state::{Objects, driver, new_handle};

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

struct Destructor(extern "C" fn(usize), usize);

impl Drop for Destructor {
    /// On a thread of its own, as with NVIDIA's driver: it may wait for one that wants our lock.
    fn drop(&mut self) {
        let Self(function, data) = *self;
        _ = thread::Builder::new().spawn(move || function(data));
    }
}

/// How many references the program, or a graph, has to each object.
#[derive(Clone, Default)]
pub struct References(BTreeMap<Handle, (Arc<Destructor>, u64)>);

api! {
    fn cuUserObjectCreate(
        object: Out<Handle>, data: usize, destroy: Option<extern "C" fn(usize)>, count: u32, flags: u32
    ) {
        require(!object.is_null() && count > 0 && flags == NO_DESTRUCTOR_SYNC)?;
        let (mut driver, handle) = (driver()?, new_handle());
        let destructor = Arc::new(Destructor(destroy.ok_or(Error::INVALID_VALUE)?, data));
        driver.objects.references.retain(handle, destructor, count)?;
        object.set(handle)
    }

    fn cuUserObjectRetain(object: Handle, count: u32) {
        let objects = &mut driver()?.objects;
        let destructor = find(objects, object)?;
        objects.references.retain(object, destructor, count)
    }

    fn cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32) {
        require(flags <= MOVE)?;
        let objects = &mut driver()?.objects;
        let (destructor, graph) = (find(objects, object)?, objects.graphs.get(graph)?);
        if flags == MOVE {
            objects.references.release(object, count)?;
        }
        graph.references.retain(object, destructor, count)
    }

    fn cuUserObjectRelease(object: Handle, count: u32) { driver()?.objects.references.release(object, count) }

    fn cuGraphReleaseUserObject(graph: Handle, object: Handle, count: u32) {
        driver()?.objects.graphs.get(graph)?.references.release(object, count)
    }
}

fn find(objects: &Objects, object: Handle) -> Result<Arc<Destructor>> {
    let graphs = objects.graphs.0.values().chain(objects.executables.0.values());
    let mut holders =
        [&objects.references].into_iter().chain(graphs.map(|graph| &graph.references));
    holders
        .find_map(|holder| Some(Arc::clone(&holder.0.get(&object)?.0)))
        .ok_or(Error::INVALID_VALUE)
}

impl References {
    fn retain(&mut self, object: Handle, destructor: Arc<Destructor>, count: u32) -> Result {
        require(count > 0)?;
        self.0.entry(object).or_insert((destructor, 0)).1 += u64::from(count);
        Ok(())
    }

    fn release(&mut self, object: Handle, count: u32) -> Result {
        let (_, held) = self.0.get_mut(&object).ok_or(Error::INVALID_VALUE)?;
        *held = held.checked_sub(count.into()).ok_or(Error::INVALID_VALUE)?;
        if *held == 0 {
            self.0.remove(&object);
        }
        Ok(())
    }
}
