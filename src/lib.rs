//! Tells why CPUs are slow: hardware counters and memory samples as metrics.
//!
//! The modules are the stages of the pipeline, in order. A stage imports only from those above it.

pub mod model;

pub mod host;

pub mod perf;

pub mod catalog;

pub mod plan;

pub mod collect;

pub mod measure;

pub mod export;

pub mod cli;
