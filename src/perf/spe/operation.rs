//! A decoded record, and the sample that stands for it.

use std::sync::LazyLock;

use super::{Clock, SourceCodes};
use crate::model::Op;
use crate::perf::{Record, RecordLayout, Sample, abi};

/// One sampled operation. A field is `None` if its record lacks the packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    /// `None` for what is neither a load nor a store.
    pub op: Option<Op>,
    pub pc: Option<u64>,
    /// The address of the data.
    pub address: Option<u64>,
    pub physical_address: Option<u64>,
    /// The thread's id, from a kernel with `CONFIG_PID_IN_CONTEXTIDR`.
    pub context: Option<u32>,
    /// Of the system counter.
    pub timestamp: Option<u64>,
    /// Cycles from dispatch to completion. The counter stops at 4,095 or 65,535.
    pub latency: Option<u16>,
    pub events: Option<u64>,
    /// Each core design has its own codes.
    pub source: Option<u64>,
}

/// What is known of a trace from outside it.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub codes: SourceCodes,
    pub clock: Option<Clock>,
    pub cpu: Option<u32>,
    /// Set if the trace follows one thread.
    pub tid: Option<u32>,
}

const FIELDS: u32 = abi::PERF_SAMPLE_IP
    | abi::PERF_SAMPLE_TID
    | abi::PERF_SAMPLE_ADDR
    | abi::PERF_SAMPLE_WEIGHT
    | abi::PERF_SAMPLE_DATA_SRC
    | abi::PERF_SAMPLE_PHYS_ADDR;

/// By whether a sample has a time, and a CPU.
static LAYOUTS: LazyLock<[[RecordLayout; 2]; 2]> = LazyLock::new(|| {
    [0, abi::PERF_SAMPLE_TIME].map(|time| {
        [0, abi::PERF_SAMPLE_CPU].map(|cpu| RecordLayout::new((FIELDS | time | cpu).into(), 0))
    })
});

impl Operation {
    /// Passes a load or a store on as the kernel would have sampled it. As there, an unknown
    /// address is 0 and an unknown task -1. The trace never names the process, only the thread.
    #[inline]
    pub fn as_sample(&self, origin: &Origin, each: impl FnOnce(Sample)) {
        let Some(source) = self.data_src(origin.codes) else { return };
        let time = origin.clock.zip(self.timestamp).map(|(clock, count)| clock.nanoseconds(count));
        let tid = self.context.or(origin.tid).unwrap_or(u32::MAX);

        let (mut words, mut length) = ([0u64; 9], 1);
        let mut push = |word: Option<u64>| {
            words[length] = word.unwrap_or(0);
            length += usize::from(word.is_some());
        };
        push(self.pc.or(Some(0)));
        push(Some(bytemuck::cast([u32::MAX, tid])));
        push(time);
        push(self.address.or(Some(0)));
        push(origin.cpu.map(|cpu| bytemuck::cast([cpu, 0])));
        push(Some(self.latency.unwrap_or(0).into()));
        push(Some(source.0));
        push(self.physical_address.or(Some(0)));
        let misc_and_size = bytemuck::cast([0, (length * size_of::<u64>()) as u16]);
        words[0] = bytemuck::cast([abi::PERF_RECORD_SAMPLE, misc_and_size]);

        let layout = &LAYOUTS[usize::from(time.is_some())][usize::from(origin.cpu.is_some())];
        if let Ok(Record::Sample(sample)) = layout.parse(bytemuck::bytes_of(&words)) {
            each(sample);
        }
    }
}
