//! What there is of `exec` on other systems than Linux.

use std::io;
use std::process::Command;

use crate::{Event, Settings};

/// # Errors
/// Always.
pub fn exec(_: Command, _: Settings, _: impl FnMut(Event)) -> io::Result<i32> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "`exec` works only on Linux"))
}
