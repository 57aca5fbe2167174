//! The kernel's perf interface.

mod data_src;
mod event;
pub mod file;
mod kernel;
mod record;

pub use data_src::DataSrc;
pub use event::{Event, Sampling, Target};
pub use kernel::{Errno, Kernel};
pub use perf_event_open_sys::bindings as abi;
pub use record::{Malformed, Record, RecordLayout, Sample};
