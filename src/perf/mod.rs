//! The kernel's perf interface.

mod event;
mod kernel;

pub use event::{Event, Sampling, Target};
pub use kernel::{Errno, Kernel};
pub use perf_event_open_sys::bindings as abi;
