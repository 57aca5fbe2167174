//! Arm's SPE: its PMUs, the packets that it writes, and how its driver hands them over.

use uarch_exporter::host::{Pmu, Vendor};
use uarch_exporter::model::{Category, CpuSet, Level};
use uarch_exporter::perf::spe::Clock;
use uarch_exporter::perf::{Errno, Event, Sampling, abi};

use crate::clock::Nanos;
use crate::counter::{Counter, Unit};
use crate::cpu::Shared;
use crate::data_src::{Access, Source};
use crate::design::{self, Design};
use crate::sampler::{Ring, Sampler};
use crate::{Machine, Shape, Sim, sysfs};

/// The `attr.type` of the first PMU. There may be a few more.
const FIRST_KIND: u32 = 90;

const TS_ENABLE: u64 = 1;
const LOAD_FILTER: u64 = 1 << 33;
const STORE_FILTER: u64 = 1 << 34;
const ANY_FILTER: u64 = 0b111 << 32;
const RECORD_BYTES: usize = 64;

/// The system counter runs at 25 MHz, and started an hour before the kernel.
const NANOS_PER_COUNT: u64 = 40;
const UPTIME_AT_BOOT: Nanos = 3_600_000_000_000;
pub const CLOCK: Clock = Clock {
    zero: UPTIME_AT_BOOT.wrapping_neg(),
    mult: (NANOS_PER_COUNT as u32) << 21,
    shift: 21,
    short: Some((0, u64::MAX >> 8)),
};

/// How the hardware misbehaves.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// The share of sampled operations that collide with the one before.
    pub collisions: f64,
    /// Its timestamps are off by so much.
    pub skew: Nanos,
}

impl Machine {
    /// An Arm machine with a core PMU and an SPE PMU for each range of CPUs. Of its core events
    /// only the generic ones are simulated.
    pub fn arm_with_spe(shape: Shape, part: u32, clusters: &[std::ops::Range<u32>]) -> Self {
        let mut machine = Self::unknown_x86(shape);
        let model = &mut machine.host.model;
        (model.vendor, model.family, model.model) = (Vendor::Arm, 0x41, part);
        model.name = "Simulated Arm CPU".into();
        let core = sysfs::core(Design::Plain);
        machine.host.pmus = vec![sysfs::software()];
        for (cluster, number) in clusters.iter().zip(0..) {
            let cpus = Some(cluster.clone().collect::<CpuSet>());
            let (name, kind) = (format!("armv8_pmuv3_{number}"), core.kind + 76 * number);
            let counting = Pmu { name, kind, cpus: cpus.clone(), ..core.clone() };
            machine.host.pmus.extend([counting, pmu(number, cpus)]);
        }
        machine
    }
}

fn pmu(number: u32, cpumask: Option<CpuSet>) -> Pmu {
    let formats = [
        ("ts_enable", "config:0"),
        ("pa_enable", "config:1"),
        ("jitter", "config:16"),
        ("branch_filter", "config:32"),
        ("load_filter", "config:33"),
        ("store_filter", "config:34"),
        ("event_filter", "config1:0-63"),
        ("min_latency", "config2:0-11"),
    ];
    Pmu {
        name: format!("arm_spe_{number}"),
        kind: FIRST_KIND + number,
        cpumask,
        formats: formats.into_iter().map(|(name, bits)| (name.into(), bits.into())).collect(),
        ..Pmu::default()
    }
}

impl Sim {
    /// Makes this share of SPE's samples collide.
    pub fn collide_samples(&self, share: f64) {
        self.state().shared.spe_faults.collisions = share;
    }

    /// Makes SPE's timestamps run ahead of the clock that the kernel describes.
    pub fn skew_trace_clock(&self, by: std::time::Duration) {
        self.state().shared.spe_faults.skew = crate::clock::nanos(by);
    }
}

impl Counter {
    pub fn spe(event: &Event, pmu: &Pmu, cpu: Option<u32>) -> Result<Self, Errno> {
        if cpu.zip(pmu.cpumask.as_ref()).is_some_and(|(cpu, covered)| !covered.contains(cpu)) {
            return Err(Errno::NOENT);
        }
        let sampling = event.sampling.ok_or(Errno::INVAL)?;
        let [config, _, min_latency, _] = event.config;
        let source = Source::Spe(Filter { config, min_latency: min_latency as u32 });
        let sampler =
            Sampler::new(source, Sampling { period: sampling.period & !0xff, ..sampling });
        let operations = design::slots(&[Category::Retiring], 1.0);
        Ok(Self { sampler: Some(sampler), ..Self::new(Unit::Spe, config, 0, operations) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter {
    config: u64,
    min_latency: u32,
}

impl Filter {
    /// The record of an operation that passes, as a Neoverse core lays it out.
    fn record(self, access: Access, time: Nanos) -> Option<[u8; RECORD_BYTES]> {
        let (wanted, kind, latency, (events, source)) = match access {
            Access::Load(load, latency) => (LOAD_FILTER, [0x49, 0], latency, served(load.level)),
            Access::Store => (STORE_FILTER, [0x49, 1], 3, (0x16, 0)),
            Access::None => (0, [0x48, 0], 3, (0x02, 0)),
        };
        let is_filtered = self.config & ANY_FILTER != 0 && self.config & wanted == 0;
        if is_filtered || latency < self.min_latency {
            return None;
        }
        let mut record = [0; RECORD_BYTES];
        let mut put = |at: usize, header: u8, payload: &[u8]| {
            record[at] = header;
            record[at + 1..][..payload.len()].copy_from_slice(payload);
        };
        put(0, 0xb0, &0x8000_aaaa_0000_1000u64.to_le_bytes());
        put(19, kind[0], &kind[1..]);
        put(21, 0x52, &u16::to_le_bytes(events));
        put(24, 0x99, &[2, 0]);
        put(27, 0x98, &(latency.min(4095) as u16).to_le_bytes());
        put(30, 0xb2, &(0xffff_0000_0000 | time << 3 & 0xffff_ffff).to_le_bytes());
        if wanted == LOAD_FILTER {
            put(51, 0x43, &[source]);
        }
        match self.config & TS_ENABLE {
            0 => put(63, 0x01, &[]),
            _ => put(55, 0x71, &((UPTIME_AT_BOOT + time) / NANOS_PER_COUNT).to_le_bytes()),
        }
        Some(record)
    }
}

/// The events and the data source of a load.
fn served(level: Level) -> (u16, u8) {
    match level {
        Level::L1 => (0x016, 0x0),
        Level::FillBuffer | Level::L2 => (0x01e, 0x8),
        Level::L3 => (0x11e, 0xb),
        Level::PeerCache => (0x31e, 0xc),
        Level::RemoteCache | Level::RemoteDram => (0x71e, 0xd),
        _ => (0x31e, 0xe),
    }
}

/// The AUX area of a ring.
pub struct Trace {
    capacity: usize,
    /// The bytes from the tail on. The reader sees only those that were handed over.
    bytes: Vec<u8>,
    handed_over: usize,
    tail: usize,
    flags: u32,
}

impl Trace {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, bytes: Vec::new(), handed_over: 0, tail: 0, flags: 0 }
    }

    /// Moves what was handed over to `into`, and returns how much of it comes before the wrap.
    pub fn take(&mut self, into: &mut Vec<u8>) -> usize {
        let (length, start) = (std::mem::take(&mut self.handed_over), self.tail % self.capacity);
        into.extend(self.bytes.drain(..length));
        self.tail += length;
        length.min(self.capacity - start)
    }
}

impl Ring {
    /// Returns false if the area is full, which disables the event.
    pub fn trace(
        &mut self,
        filter: Filter,
        access: Access,
        time: Nanos,
        shared: &mut Shared,
    ) -> bool {
        let Faults { collisions, skew } = shared.spe_faults;
        let (Some(trace), Some(record)) = (&mut self.trace, filter.record(access, time + skew))
        else {
            return true;
        };
        if shared.rng.f64() < collisions {
            trace.flags |= abi::PERF_AUX_FLAG_COLLISION;
            return true;
        }
        let is_full = trace.bytes.len() + RECORD_BYTES >= trace.capacity;
        if is_full {
            trace.bytes.extend(&record[..shared.rng.usize(1..RECORD_BYTES)]);
            trace.flags |= abi::PERF_AUX_FLAG_TRUNCATED | abi::PERF_AUX_FLAG_PARTIAL;
        } else {
            trace.bytes.extend(record);
            shared.usage.samples += 1;
        }
        if is_full || trace.bytes.len() - trace.handed_over >= trace.capacity / 2 {
            self.hand_over(shared);
        }
        !is_full
    }

    /// What the driver does when it is stopped, and at each half of the area.
    pub fn hand_over(&mut self, shared: &mut Shared) {
        let Some(trace) = &mut self.trace else { return };
        let (from, flags) = (trace.handed_over, std::mem::take(&mut trace.flags));
        trace.handed_over = trace.bytes.len();
        let words = [trace.tail + from, trace.handed_over - from, flags as usize].map(|n| n as u64);
        if words[1..] != [0, 0] {
            shared.usage.trace_gaps += u64::from(flags != 0);
            self.push(0, abi::PERF_RECORD_AUX, &words, shared);
        }
    }
}
