//! Turns deltas and samples into totals, histograms and windows per scope, and those into a
//! snapshot. Only `Pipeline` is in touch with the collector; the rest is pure.

mod counts;
mod estimate;
mod health;
mod measurer;
mod memory;
mod pipeline;
mod shares;
mod sliding;
mod units;

pub use pipeline::Pipeline;
