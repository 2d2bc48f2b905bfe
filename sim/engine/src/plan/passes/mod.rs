//! The optimisations of the fast plan.
//!
//! Each reasons about one thread alone, and leaves every access, action and branch where it is.
//! Since writes to the frame are masked, what holds for each thread holds for a warp, however its
//! lanes part and rejoin. Instructions are counted before any pass runs.

mod coalesce;
mod dead;
mod flush;
mod propagate;
mod rename;

use super::Inputs;
use super::code::Code;
use super::liveness::Liveness;

pub fn optimise(code: &mut Code, inputs: Inputs) {
    let liveness = Liveness::of(code);
    rename::separate_local_values(code, &liveness);
    propagate::propagate(code, inputs, &liveness);
    dead::remove_dead_code(code);
    flush::skip_needless_flushes(code);
    coalesce::coalesce_moves(code);
}
