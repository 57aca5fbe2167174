//! The whole pipeline on the simulated kernel.

mod accuracy;
mod cgroups;
mod churn;
mod contention;
mod cost;
mod cpus;
mod demo;
mod events;
mod families;
mod properties;
mod published;
mod refusals;
mod rig;
mod spe;
mod uncore;
mod windows;
