//! Decides what to open, and why the rest is left out. Nothing here touches the kernel.

mod builder;
mod fds;
mod program;
mod refusal;
mod sampler;
mod schedule;

pub use builder::{TapChoice, programs};
pub use fds::{FdUse, fd_reserve, ration_fds};
pub use program::{Counted, Program, Series};
pub use refusal::Refusal;
pub use sampler::{SampledGroup, Sampler};
pub use schedule::{Schedule, schedule};
