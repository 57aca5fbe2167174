//! Arm's Statistical Profiling Extension, for live rings and perf.data files alike.
//!
//! The kernel makes no samples of it. The hardware writes a trace, with one record of packets for
//! each sampled operation, and each load or store among them becomes a [`Sample`](super::Sample).

mod clock;
mod decoder;
mod operation;
mod packet;
mod source;

pub use clock::Clock;
pub use decoder::Decoder;
pub use operation::{Operation, Origin};
pub use source::SourceCodes;

/// Each kind of core that has SPE has a PMU, numbered from 0.
pub const PMU: &str = "arm_spe";

#[cfg(test)]
mod tests;
