use std::rc::Rc;
use std::time::Duration;

use crate::host::Cpu;
use crate::model::MemorySample;
use crate::perf::Delta;
use crate::plan::{Program, Schedule};

/// Where and when something was measured.
#[derive(Clone, Copy, Debug)]
pub struct At {
    /// Programs are numbered in the order in which they were added.
    pub program: usize,
    pub cpu: u32,
    pub now: Duration,
}

/// Takes what the collector finds. Events are indices into the program's events.
pub trait Sink {
    fn program_added(&mut self, program: &Rc<Program>);
    /// A CPU is measured from now on, for the first time or again.
    fn cpu_joined(&mut self, at: At, cpu: &Cpu);
    fn cpu_left(&mut self, at: At);

    /// The CPU's groups were opened anew.
    fn scheduled(&mut self, at: At, schedule: &Schedule);
    /// Follows a fresh read of the base.
    fn turn_started(&mut self, at: At, events: &[usize]);
    fn counted(&mut self, at: At, events: &[usize], delta: Delta);
    /// The events were switched on but got no time on the counters.
    fn starved(&mut self, at: At, events: &[usize]);

    /// Whether the CPU's memory accesses are being sampled.
    fn sampling(&mut self, at: At, works: bool);
    /// `weight` is the number of samples that each stands for.
    fn sampled(&mut self, at: At, samples: &[MemorySample], weight: u64);
    fn samples_dropped(&mut self, at: At, lost: u64, throttles: u64);
    fn sampled_for(&mut self, at: At, time: Duration);
}
