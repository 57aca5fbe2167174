//! Turns deltas and samples into totals, histograms and windows per scope, and those into a
//! snapshot. Only `Pipeline` and `replay` do I/O; the rest is pure.

mod cgroups;
mod counts;
mod estimate;
mod health;
mod ledger;
mod measurer;
mod memory;
mod meter;
mod overhead;
mod pipeline;
mod replay;
mod shares;
mod sliding;
mod tiling;
mod units;

pub use pipeline::Pipeline;
pub use replay::{ReplayError, replay};
