//! Streams and events, and capturing them as graphs.

use std::collections::BTreeSet;
use std::time::Instant;

use crate::context::current;
use crate::copy::Fill;
use crate::error::{Error, Result};
use crate::ffi::{Handle, Out, require, unsupported};
use crate::graph::Graph;
use crate::layout::Transfer;
use crate::protocol::Launch;
use crate::state::{Driver, active, driver};

pub const TOP_PRIORITY: i32 = -5;

/// Handles up to this one are the default streams.
const PER_THREAD: Handle = 2;
const NON_BLOCKING: u32 = 1;
const UNTIMED: u32 = 2;

pub type HostFunction = Option<extern "C" fn(usize)>;

#[derive(Clone)]
pub enum Work {
    Launch(Launch),
    Copy(Transfer),
    Fill(Fill),
    Call(HostFunction, usize),
    Group(Vec<Work>),
}

#[derive(Clone)]
pub struct Stream {
    pub context: Handle,
    flags: u32,
    priority: i32,
    capture: Option<Point>,
}

pub struct Event {
    pub context: Handle,
    flags: u32,
    time: Option<Instant>,
    capture: Option<Point>,
}

/// A place in a capture.
#[derive(Clone)]
struct Point {
    /// The stream in which the capture began.
    origin: Handle,
    graph: Handle,
    /// The nodes that come before.
    after: BTreeSet<Handle>,
}

api! {
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) { create(stream, flags, 0) }
    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) { create(stream, flags, priority) }
    fn cuStreamDestroy["", "_v2"](stream: Handle) { driver()?.objects.streams.remove(stream).map(drop) }
    fn cuStreamGetFlags["", "_ptsz"](stream: Handle, flags: Out<u32>) { flags.set(find(stream)?.flags) }
    fn cuStreamGetPriority["", "_ptsz"](stream: Handle, priority: Out<i32>) { priority.set(find(stream)?.priority) }
    fn cuStreamGetId["", "_ptsz"](stream: Handle, id: Out<usize>) { find(stream).and_then(|_| id.set(stream.max(1))) }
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
        synchronize(stream)?;
        callback.ok_or(Error::INVALID_VALUE).map(|callback| callback(stream, 0, data))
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

    fn cuStreamBeginCapture["", "_ptsz", "_v2", "_v2_ptsz"](stream: Handle) { active()?.begin_capture(stream) }

    fn cuStreamEndCapture["", "_ptsz"](stream: Handle, graph: Out<Handle>) {
        graph.set(0)?;
        graph.set(active()?.end_capture(stream)?)
    }

    fn cuStreamIsCapturing["", "_ptsz"](stream: Handle, status: Out<u32>) { status.set(capture_status(stream)?.0) }

    fn cuStreamGetCaptureInfo["", "_ptsz"](stream: Handle, status: Out<u32>, id: Out<Handle>) {
        let (state, graph) = capture_status(stream)?;
        status.set(state)?;
        id.offer(graph)
    }

    fn cuStreamGetCaptureInfo["_v2", "_v2_ptsz", "_v3", "_v3_ptsz"](
        stream: Handle, status: Out<u32>, id: Out<Handle>, graph: Out<Handle>, dependencies: usize
    ) {
        let (state, captured) = capture_status(stream)?;
        if state == 1 && dependencies != 0 {
            return Err(unsupported("cuStreamGetCaptureInfo with dependencies"));
        }
        status.set(state)?;
        id.offer(captured)?;
        graph.offer(captured)
    }
}

/// Does the work now, or adds it to the stream's capture.
pub fn submit(stream: Handle, work: Work) -> Result {
    let mut driver = active()?;
    if !driver.is_capturing(stream)? {
        drop(driver);
        return perform(work);
    }
    let objects = &mut driver.objects;
    let point = objects.streams.get(stream)?.capture.as_mut().ok_or(Error::UNKNOWN)?;
    let graph = objects.graphs.get(point.graph)?;
    if graph.is_spoiled {
        return Err(Error::CAPTURE_INVALIDATED);
    }
    point.after.insert(graph.nodes.add(work));
    Ok(())
}

/// Host functions run without the lock. Nothing runs after a kernel has failed, which the next call reports.
fn perform(work: Work) -> Result {
    let Ok(mut driver) = active() else { return Ok(()) };
    match work {
        Work::Launch(launch) => driver.launch(launch),
        Work::Copy(transfer) => driver.copy(transfer),
        Work::Fill(fill) => driver.fill(fill),
        Work::Call(function, data) => {
            drop(driver);
            function.ok_or(Error::INVALID_VALUE).map(|function| function(data))
        }
        Work::Group(parts) => {
            drop(driver);
            parts.into_iter().try_for_each(perform)
        }
    }
}

fn create(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
    require(flags <= NON_BLOCKING)?;
    let priority = priority.clamp(TOP_PRIORITY, 0);
    stream.set(active()?.objects.streams.add(Stream { context: current(), flags, priority, capture: None }))
}

fn find(stream: Handle) -> Result<Stream> {
    let mut driver = driver()?;
    if stream > PER_THREAD {
        return driver.objects.streams.get(stream).cloned();
    }
    driver.context().map(|_| Stream { context: current(), flags: 0, priority: 0, capture: None })
}

fn synchronize(stream: Handle) -> Result {
    let context = find(stream)?.context;
    let mut driver = driver()?;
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
    if driver.is_capturing(stream)? && flags != 0 {
        return Err(unsupported("an external event in a capture"));
    }
    let capture = driver.point(stream);
    let event = driver.objects.events.get(event)?;
    (event.time, event.capture) = ((event.flags & UNTIMED == 0).then(Instant::now), capture);
    Ok(())
}

fn time(event: Handle) -> Result<Option<Instant>> {
    let objects = &mut driver()?.objects;
    let event = objects.events.get(event)?;
    objects.contexts.get(event.context)?.failure.map_or(Ok(()), Err)?;
    if event.capture.is_some() { Err(Error::CAPTURED_EVENT) } else { Ok(event.time) }
}

/// A `CUstreamCaptureStatus`, and the graph.
fn capture_status(stream: Handle) -> Result<(u32, Handle)> {
    let Some(Point { graph, .. }) = find(stream)?.capture else { return Ok((0, 0)) };
    Ok((if driver()?.objects.graphs.get(graph)?.is_spoiled { 2 } else { 1 }, graph))
}

impl Driver {
    /// Checks that a stream can take work, and says whether that would be captured.
    pub fn is_capturing(&mut self, stream: Handle) -> Result<bool> {
        if stream > PER_THREAD {
            return Ok(self.objects.streams.get(stream)?.capture.is_some());
        }
        let waits = |other: &Stream| stream != PER_THREAD && other.flags != NON_BLOCKING && other.context == current();
        self.forbid_captures(waits, Error::CAPTURE_IMPLICIT).map(|()| false)
    }

    /// Fails if any of the chosen streams is capturing, and spoils their captures.
    pub fn forbid_captures(&mut self, chosen: impl Fn(&Stream) -> bool, error: Error) -> Result {
        let mut result = Ok(());
        for point in self.objects.streams.0.values().filter(|stream| chosen(stream)).flat_map(|stream| &stream.capture) {
            self.objects.graphs.get(point.graph)?.is_spoiled = true;
            result = Err(error);
        }
        result
    }

    fn point(&self, stream: Handle) -> Option<Point> {
        self.objects.streams.0.get(&stream)?.capture.clone()
    }

    fn wait(&mut self, stream: Handle, event: Handle) -> Result {
        self.is_capturing(stream)?;
        let Some(mut point) = self.objects.events.get(event)?.capture.clone() else { return Ok(()) };
        if stream <= PER_THREAD || self.point(point.origin).is_none_or(|origin| origin.graph != point.graph) {
            return Err(Error::CAPTURE_ISOLATION);
        }
        match self.point(stream) {
            Some(own) if own.graph != point.graph => return Err(Error::CAPTURE_MERGE),
            Some(own) => point.after.extend(own.after),
            None => {}
        }
        self.objects.streams.get(stream).map(|stream| stream.capture = Some(point))
    }

    fn begin_capture(&mut self, origin: Handle) -> Result {
        match origin {
            PER_THREAD => Err(unsupported("capturing the per-thread default stream")),
            ..PER_THREAD => Err(Error::CAPTURE_UNSUPPORTED),
            _ if self.is_capturing(origin)? => Err(Error::ILLEGAL_STATE),
            _ => {
                let point = Point { origin, graph: self.objects.graphs.add(Graph::default()), after: BTreeSet::new() };
                self.objects.streams.get(origin).map(|stream| stream.capture = Some(point))
            }
        }
    }

    fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let end = self.point(stream).ok_or(Error::ILLEGAL_STATE)?;
        if end.origin != stream {
            return Err(Error::CAPTURE_UNMATCHED);
        }
        let mut is_joined = true;
        for stream in self.objects.streams.0.values_mut() {
            let point = stream.capture.take_if(|point| point.graph == end.graph);
            is_joined &= point.is_none_or(|point| point.after.is_subset(&end.after));
        }
        let error = match (self.objects.graphs.get(end.graph)?.is_spoiled, is_joined) {
            (true, _) => Error::CAPTURE_INVALIDATED,
            (_, false) => Error::CAPTURE_UNJOINED,
            _ => return Ok(end.graph),
        };
        self.objects.graphs.remove(end.graph)?;
        Err(error)
    }
}
