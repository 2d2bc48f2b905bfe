//! The device, as one process sees it.

mod arena;
mod descriptors;
mod launch;
mod module;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use arena::Arena;
use module::Loaded;
use warpstep_launch::{Error, files};

use crate::exec::protocol::{self, Answer, Reply, Request, Welcome};
use crate::{Event, Settings};

/// The values of `CUresult` that the simulator decides on.
#[derive(Clone, Copy, Debug)]
enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidImage = 200,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    InvalidHandle = 400,
    IllegalAddress = 700,
    LaunchTimeout = 702,
    Assert = 710,
    AlreadyRegistered = 712,
    IllegalInstruction = 715,
    MisalignedAddress = 716,
    LaunchFailed = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    Unknown = 999,
}

/// Why a request failed, with an explanation unless the code says it all.
#[derive(Debug)]
struct Failure(Code, Option<Error>);

type Result<T> = std::result::Result<T, Failure>;

impl Code {
    fn because(self, subject: &str, message: impl Into<String>) -> Failure {
        Failure(self, Some(Error::about(Path::new(subject), message)))
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self(code, None)
    }
}

struct Device<'a> {
    settings: &'a Settings,
    tell: &'a dyn Fn(Event),
    arena: Arena,
    modules: HashMap<u32, Loaded>,
    /// How many modules have ever been offered.
    loads: u32,
    /// What goes with the next answer.
    printed: Vec<u8>,
}

/// Answers a process until it goes away.
pub fn serve(stream: &UnixStream, settings: &Settings, tell: &dyn Fn(Event)) {
    match Device::new(settings, tell) {
        Ok(mut device) => _ = device.converse(stream),
        Err(error) => {
            let message = format!("cannot map the device's memory: {}", files::reason(&error));
            tell(Event::Problem(Error::about(Path::new("warpstep"), message)));
        }
    }
}

impl<'a> Device<'a> {
    fn new(settings: &'a Settings, tell: &'a dyn Fn(Event)) -> io::Result<Self> {
        let (arena, modules) = (Arena::new()?, HashMap::new());
        Ok(Self { settings, tell, arena, modules, loads: 0, printed: Vec::new() })
    }

    fn converse(&mut self, mut stream: &UnixStream) -> io::Result<()> {
        let welcome = Welcome {
            arch: self.settings.arch,
            arena: self.arena.path(),
            arena_bytes: self.arena.bytes(),
            memory_bytes: self.arena.capacity,
        };
        protocol::send(&mut stream, &welcome)?;
        let mut requests = BufReader::new(stream);
        loop {
            let answer = self.answer(protocol::receive(&mut requests)?);
            protocol::send(&mut stream, &answer)?;
        }
    }

    fn answer(&mut self, request: Request) -> Answer {
        let result = panic::catch_unwind(AssertUnwindSafe(|| self.carry_out(request)));
        let panicked = |_| Err(Code::Unknown.because("warpstep", "it has a bug, and panicked"));
        let reply = result.unwrap_or_else(panicked).unwrap_or_else(|Failure(code, error)| {
            let log = error.as_ref().map(Error::to_string).unwrap_or_default();
            error.into_iter().for_each(|error| (self.tell)(Event::Problem(error)));
            Reply::Failed { code: code as u32, log }
        });
        Answer { printed: std::mem::take(&mut self.printed), reply }
    }

    fn carry_out(&mut self, request: Request) -> Result<Reply> {
        let (done, bytes) = (|()| Reply::Done, |bytes| Reply::Bytes { bytes });
        match request {
            Request::Attach { base } => {
                self.arena.base = base;
                Ok(Reply::Done)
            }
            Request::Allocate { bytes, place } => {
                let allocation = self.arena.allocate(None, bytes, &place)?;
                Ok(Reply::Memory { allocation })
            }
            Request::Free { address } => self.arena.free(address).map(done),
            Request::Load { image } => self.load(image).map(|module| Reply::Module { module }),
            Request::Unload { module } => self.unload(module).map(done),
            Request::Link { images } => self.link(images).map(bytes),
            Request::Launch { launch } => self.launch(&launch).map(done),
            Request::DescribeImage { image } => descriptors::image(&image).map(bytes),
            Request::DescribeTensor { tensor } => descriptors::tensor(&tensor).map(bytes),
        }
    }
}
