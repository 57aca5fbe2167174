//! `perf inject --itrace` turns one traced operation into a sample for each event that it matches:
//! `l1d-miss`, `llc-access`, `memory` and more.

use crate::perf::Sample;

/// Tells the first sample of an operation from those that repeat it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Echoes {
    /// The event of the first sample, and what all of them hold.
    first: Option<(usize, [Option<u64>; 5])>,
}

impl Echoes {
    pub fn is_echo(&mut self, event: usize, sample: &Sample) -> bool {
        let (cpu, source) = (sample.cpu().map(u64::from), sample.data_src().map(|source| source.0));
        let content = [sample.time(), sample.ip(), sample.address(), cpu, source];
        let is_echo = self.first.is_some_and(|first| first.0 != event && first.1 == content);
        if !is_echo {
            self.first = Some((event, content));
        }
        is_echo
    }
}
