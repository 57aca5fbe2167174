//! Owns every descriptor: rotates, reads, drains, follows hotplug, and tells a [`Sink`].

mod bank;
mod counters;
mod pace;
mod planner;
mod post;
mod samplers;
mod session;
mod sink;
mod trial;
mod window;

pub use session::{Session, StartError};
pub use sink::{At, Sink};
