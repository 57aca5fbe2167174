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
mod sharing;
mod sliding;
mod tiling;
mod units;

pub use memory::PERCENTILES;
pub use pipeline::Pipeline;
pub use replay::{ReplayError, Seen, inspect, replay};
pub use sharing::{Line, Sharing, Verdict, is_contended};
