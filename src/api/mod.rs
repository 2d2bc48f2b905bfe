//! The library. It wraps the inner crates, and lets none of their types out.

mod element;
mod error;
mod launch;
mod program;
mod run;
mod step;

pub use element::Element;
pub use error::{Error, ErrorKind};
pub use launch::Launch;
pub use program::Program;
pub use run::Run;
pub use step::{Access, AccessKind, Space, Step};
