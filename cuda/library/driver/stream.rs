//! Streams and events.

use std::time::Instant;

use crate::capture::Point;
use crate::context::current;
use crate::copy::Fill;
use crate::error::{Error, Result};
use crate::ffi::{Handle, Out, SUFFIX, require, unsupported};
use crate::graph::Graph;
use crate::layout::Transfer;
use crate::protocol::Launch;
use crate::state::{Driver, active, driver, new_handle};

pub const TOP_PRIORITY: i32 = -5;

/// The default streams. Handle 0 stands for one of them.
pub const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
pub const NON_BLOCKING: u32 = 1;
const UNTIMED: u32 = 2;

thread_local! {
    /// Names the thread, and its default stream.
    pub static THREAD: Handle = new_handle();
}

pub type HostFunction = Option<extern "C" fn(usize)>;

#[derive(Clone)]
pub enum Work {
    Launch(Launch),
    Copy(Transfer),
    Fill(Fill),
    Call(HostFunction, usize),
    Graph(Graph),
    Nothing,
}

#[derive(Clone)]
pub struct Stream {
    pub context: Handle,
    pub flags: u32,
    priority: i32,
    pub capture: Option<Point>,
}

pub struct Event {
    pub context: Handle,
    flags: u32,
    time: Option<Instant>,
    pub capture: Option<Point>,
}

api! {
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) { create(stream, flags, 0) }
    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) { create(stream, flags, priority) }
    fn cuStreamDestroy["", "_v2"](stream: Handle) { driver()?.objects.streams.remove(stream).map(drop) }
    fn cuStreamGetFlags["", "_ptsz"](stream: Handle, flags: Out<u32>) { flags.set(find(stream)?.flags) }
    fn cuStreamGetPriority["", "_ptsz"](stream: Handle, priority: Out<i32>) { priority.set(find(stream)?.priority) }
    fn cuStreamGetId["", "_ptsz"](stream: Handle, id: Out<usize>) { find(stream).and_then(|_| id.set(driver()?.resolve(stream)?)) }
    fn cuStreamGetDevice["", "_ptsz"](stream: Handle, ordinal: Out<i32>) { find(stream).and_then(|_| ordinal.set(0)) }
    fn cuStreamGetCtx["", "_ptsz"](stream: Handle, context: Out<Handle>) { context.set(find(stream)?.context) }
    fn cuStreamSynchronize["", "_ptsz"](stream: Handle) { synchronize(stream) }
    fn cuStreamQuery["", "_ptsz"](stream: Handle) { synchronize(stream) }

    fn cuStreamGetCtx["_v2", "_v2_ptsz"](stream: Handle, context: Out<Handle>, green: Out<Handle>) {
        context.offer(find(stream)?.context)?;
        green.offer(0)
    }

    fn cuLaunchHostFunc["", "_ptsz", "_v2", "_v2_ptsz"](stream: Handle, function: HostFunction, data: usize) {
        submit(stream, Work::Call(function, data))
    }

    fn cuStreamAddCallback["", "_ptsz"](stream: Handle, callback: Option<extern "C" fn(Handle, u32, usize)>, data: usize) {
        let callback = callback.ok_or(Error::INVALID_VALUE)?;
        // Unlike a host function, it is told of a kernel's failure.
        let status = match synchronize(stream) {
            Err(Error(code @ 700..=719)) => code,
            other => other.map(|()| 0)?,
        };
        callback(stream, status, data);
        Ok(())
    }

    fn cuStreamWaitEvent["", "_ptsz"](stream: Handle, event: Handle) { active()?.wait(stream, event) }

    fn cuEventCreate(event: Out<Handle>, flags: u32) {
        require(flags < 8)?;
        event.set(active()?.objects.events.add(Event { context: current(), flags, time: None, capture: None }))
    }

    fn cuEventDestroy["", "_v2"](event: Handle) { driver()?.objects.events.remove(event).map(drop) }
    fn cuEventRecord["", "_ptsz"](event: Handle, stream: Handle) { record(event, stream, 0) }
    fn cuEventRecordWithFlags["", "_ptsz"](event: Handle, stream: Handle, flags: u32) { record(event, stream, flags) }
    fn cuEventQuery(event: Handle) { time(event).map(drop) }
    fn cuEventSynchronize(event: Handle) { time(event).map(drop) }

    fn cuEventElapsedTime["", "_v2"](milliseconds: Out<f32>, start: Handle, end: Handle) {
        let (start, end) = time(start)?.zip(time(end)?).ok_or(Error::INVALID_HANDLE)?;
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
}

/// Does the work now, or adds it to the stream's capture.
pub fn submit(stream: Handle, work: Work) -> Result {
    let mut driver = active()?;
    let stream = driver.resolve(stream)?;
    if !driver.is_capturing(stream)? {
        drop(driver);
        return perform(work);
    }
    driver.capture(stream, work)
}

/// Host functions run without the lock. Nothing runs after a kernel has failed, which the next call
/// reports.
fn perform(work: Work) -> Result {
    let Ok(mut driver) = active() else { return Ok(()) };
    if matches!(work, Work::Copy(_) | Work::Call(..)) {
        driver.flush();
    }
    match work {
        Work::Launch(launch) => driver.launch(launch),
        Work::Copy(transfer) => driver.copy(transfer),
        Work::Fill(fill) => driver.fill(fill),
        Work::Call(function, data) => {
            drop(driver);
            function.ok_or(Error::INVALID_VALUE).map(|function| function(data))
        }
        Work::Nothing => Ok(()),
        Work::Graph(graph) => {
            drop(driver);
            let _alive = graph.references.clone();
            graph.into_work().try_for_each(perform)
        }
    }
}

fn create(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
    require(flags <= NON_BLOCKING)?;
    let priority = priority.clamp(TOP_PRIORITY, 0);
    stream.set(active()?.objects.streams.add(Stream {
        context: current(),
        flags,
        priority,
        capture: None,
    }))
}

pub fn find(stream: Handle) -> Result<Stream> {
    let mut driver = driver()?;
    let stream = driver.resolve(stream)?;
    if stream != LEGACY {
        return driver.objects.streams.get(stream).cloned();
    }
    driver.context().map(|_| Stream { context: current(), flags: 0, priority: 0, capture: None })
}

fn synchronize(stream: Handle) -> Result {
    let context = find(stream)?.context;
    let mut driver = driver()?;
    let stream = driver.resolve(stream)?;
    driver.flush();
    driver.objects.contexts.get(context)?.failure.map_or(Ok(()), Err)?;
    if !driver.is_capturing(stream)? {
        return Ok(());
    }
    let graph = driver.point(stream).map(|point| point.graph);
    let shares = |other: &Stream| other.capture.as_ref().map(|point| point.graph) == graph;
    driver.forbid_captures(shares, Error::CAPTURE_UNSUPPORTED)
}

fn record(event: Handle, stream: Handle, flags: u32) -> Result {
    let mut driver = active()?;
    let stream = driver.resolve(stream)?;
    if driver.is_capturing(stream)? && flags != 0 {
        return Err(unsupported("an external event in a capture"));
    }
    let capture = driver.point(stream);
    let event = driver.objects.events.get(event)?;
    (event.time, event.capture) = ((event.flags & UNTIMED == 0).then(Instant::now), capture);
    Ok(())
}

fn time(event: Handle) -> Result<Option<Instant>> {
    let mut driver = driver()?;
    driver.flush();
    let objects = &mut driver.objects;
    let event = objects.events.get(event)?;
    objects.contexts.get(event.context)?.failure.map_or(Ok(()), Err)?;
    if event.capture.is_some() { Err(Error::CAPTURED_EVENT) } else { Ok(event.time) }
}

impl Driver {
    /// Gives [`LEGACY`], or a handle to look up. A thread's default stream is made on its first
    /// use.
    pub fn resolve(&mut self, stream: Handle) -> Result<Handle> {
        if stream != PER_THREAD && (stream != 0 || !SUFFIX.get().ends_with("_ptsz")) {
            return Ok(stream.max(LEGACY));
        }
        self.context()?;
        let (handle, context) = (THREAD.with(|handle| *handle), current());
        let fresh = Stream { context, flags: 0, priority: 0, capture: None };
        self.objects.streams.0.entry(handle).or_insert(fresh).context = context;
        Ok(handle)
    }
}
