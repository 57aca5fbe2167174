use std::collections::BTreeMap;
use std::time::Duration;

use super::window::Window;
use super::{At, Sink};
use crate::catalog::Method;
use crate::host::Host;
use crate::model::{Activity, Level, MemorySample, MemorySettings, Reason};
use crate::perf::{Errno, Group, Kernel, Reading, Record, RecordLayout, Target};
use crate::plan::{Refusal, Sampler};

const RING_BYTES: usize = 32 << 10;

/// A shorter span says nothing about a sampler. Its time is counted with the next one.
const SHORTEST_SPAN: Duration = Duration::from_millis(5);

/// So many samples without one known level mean that nothing decodes them.
const UNDECODED: u64 = 500;
/// So many windows without any sample are reported.
const SILENT_WINDOWS: u32 = 3;

/// The memory samplers of one program on all of its CPUs.
pub struct Samplers<K: Kernel> {
    program: usize,
    plan: Sampler,
    layout: RecordLayout,
    pub window: Window,
    cpus: BTreeMap<u32, Result<CpuSampler<K>, Refusal>>,
    /// Reused, so that draining allocates nothing.
    batch: Vec<MemorySample>,
    has_opened: bool,
    times_read: Duration,
    lacks_split_weight: bool,
    /// Samples seen, until the first with a known level.
    undecoded: Option<u64>,
    closed_windows: u32,
    /// What one sample costs the task that it interrupts.
    cost: Duration,
}

struct CpuSampler<K: Kernel> {
    groups: Vec<(K::Ring, Group<K>)>,
    is_starved: bool,
}

impl<K: Kernel> Samplers<K> {
    pub fn new(
        program: usize,
        plan: Sampler,
        settings: &MemorySettings,
        cost: Duration,
        now: Duration,
    ) -> Self {
        Self {
            program,
            layout: RecordLayout::new(plan.sample_type, 0),
            plan,
            window: Window::new(settings, now),
            cpus: BTreeMap::new(),
            batch: Vec::new(),
            has_opened: false,
            times_read: now,
            lacks_split_weight: false,
            undecoded: Some(0),
            closed_windows: 0,
            cost,
        }
    }

    /// Whether the turns must pause for a window.
    pub fn displaces_turns(&self) -> bool {
        self.plan.displaces_turns() && self.cpus.values().any(Result::is_ok)
    }

    /// The share of its time that sampling takes of the busiest CPU.
    pub fn load(&self) -> f64 {
        self.window.rate() * self.cost.as_secs_f64()
    }

    pub fn add_cpu(&mut self, kernel: &K, cpu: u32) {
        let weight = self.window.weight;
        let mut opened = CpuSampler::open(kernel, &self.plan, cpu, weight);
        if matches!(opened, Err(Refusal::Kernel(Errno::INVAL)))
            && !self.cpus.values().any(Result::is_ok)
            && let Some(plain) = self.plan.with_plain_weight()
            && let Ok(sampler) = CpuSampler::open(kernel, &plain, cpu, weight)
        {
            self.layout = RecordLayout::new(plain.sample_type, 0);
            (self.plan, self.lacks_split_weight, opened) = (plain, true, Ok(sampler));
        }
        if let (Ok(sampler), true) = (&opened, self.window.is_open()) {
            sampler.set_enabled(kernel, true);
        }
        self.cpus.insert(cpu, opened);
    }

    pub fn remove_cpu(&mut self, cpu: u32) {
        self.cpus.remove(&cpu);
    }

    pub fn open_window(&mut self, kernel: &K, now: Duration, sink: &mut impl Sink) {
        let failed =
            self.cpus.iter().filter(|(_, sampler)| sampler.as_ref().is_err_and(Refusal::may_pass));
        for cpu in failed.map(|(&cpu, _)| cpu).collect::<Vec<_>>() {
            self.add_cpu(kernel, cpu);
        }
        self.cpus.values().flatten().for_each(|sampler| sampler.set_enabled(kernel, true));
        self.window.opened(kernel.now());
        (self.has_opened, self.times_read) = (true, now);
        self.tell_who_samples(now, sink);
    }

    pub fn drain(&mut self, kernel: &K, now: Duration, sink: &mut impl Sink) {
        let (mut most_records, mut overflowed) = (0, false);
        let (threshold, started) = (self.plan.software_threshold(), kernel.cpu_time());
        for (&cpu, sampler) in &mut self.cpus {
            let Ok(sampler) = sampler else { continue };
            let (mut records, mut lost, mut throttles) = (0, 0u64, 0);
            self.batch.clear();
            for ((ring, _), group) in sampler.groups.iter_mut().zip(&self.plan.groups) {
                kernel.drain(ring, |bytes| match self.layout.parse(bytes) {
                    Ok(Record::Sample(sample)) => {
                        records += 1;
                        self.batch.extend(sample.memory(self.plan.vendor, group.op));
                    }
                    Ok(Record::Lost(count)) => lost = lost.saturating_add(count),
                    Ok(Record::Throttle) => throttles += 1,
                    Ok(Record::Other) => {}
                    Err(_) => lost = lost.saturating_add(1),
                });
            }
            self.undecoded = self.undecoded.map(|seen| seen + records);
            self.undecoded.take_if(|_| self.batch.iter().any(|s| s.level != Level::Unknown));
            if self.undecoded.is_some() {
                self.batch.clear();
            }
            if threshold > 0 {
                self.batch.retain(|sample| sample.reaches(threshold));
            }
            let at = At { program: self.program, cpu, now };
            sink.sampled(at, &self.batch, self.window.weight);
            sink.spent(now, Activity::MemorySamples, Some(cpu), self.cost.mul_f64(records as f64));
            if lost > 0 || throttles > 0 {
                sink.samples_dropped(at, lost, throttles);
                overflowed = true;
            }
            most_records = most_records.max(records);
        }
        sink.spent(now, Activity::MemorySamples, None, kernel.cpu_time().saturating_sub(started));
        if self.window.drained(now, most_records, overflowed) {
            self.apply_weight(kernel);
        }
    }

    pub fn close_window(&mut self, kernel: &K, now: Duration, sink: &mut impl Sink) {
        // Disabling also flushes the hardware's own buffer into the ring.
        self.cpus.values().flatten().for_each(|sampler| sampler.set_enabled(kernel, false));
        self.drain(kernel, now, sink);
        self.closed_windows = self.closed_windows.saturating_add(1);
        if self.window.closed() {
            self.apply_weight(kernel);
        }
        self.read_times(kernel, now, sink);
    }

    /// Finds out for how long each CPU has really sampled since the last time.
    pub fn read_times(&mut self, kernel: &K, now: Duration, sink: &mut impl Sink) {
        if now < self.times_read + SHORTEST_SPAN {
            return;
        }
        self.times_read = now;
        for (&cpu, opened) in &mut self.cpus {
            let Ok(sampler) = opened else { continue };
            match sampler.time_sampled(kernel) {
                Some(time) => sink.sampled_for(At { program: self.program, cpu, now }, time),
                // The CPU was offline for a moment. The next window opens its events again.
                None => *opened = Err(Refusal::Kernel(Errno::NODEV)),
            }
        }
        self.tell_who_samples(now, sink);
    }

    fn apply_weight(&self, kernel: &K) {
        for sampler in self.cpus.values().flatten() {
            sampler.apply_weight(kernel, &self.plan, self.window.weight);
        }
    }

    fn is_undecoded(&self) -> bool {
        self.undecoded >= Some(UNDECODED)
    }

    fn is_silent(&self) -> bool {
        self.undecoded == Some(0) && self.closed_windows >= SILENT_WINDOWS
    }

    pub fn tell_who_samples(&self, now: Duration, sink: &mut impl Sink) {
        for (&cpu, sampler) in &self.cpus {
            let works = sampler.as_ref().is_ok_and(|sampler| !sampler.is_starved);
            let at = At { program: self.program, cpu, now };
            sink.sampling(
                at,
                works && self.has_opened && !self.is_undecoded() && !self.is_silent(),
            );
        }
    }

    pub fn problems(&self, host: &Host) -> Vec<(Reason, String)> {
        let name = self.plan.groups.first().map_or("", |group| &group.name);
        let failure = self.cpus.iter().find_map(|(&cpu, sampler)| match sampler {
            Ok(sampler) => sampler.is_starved.then(|| Refusal::Busy.explain(name, cpu, host)),
            Err(refusal) => Some(refusal.explain(name, cpu, host)),
        });
        // The kernel decodes IBS since 6.1. A guest's PEBS may lack the fields.
        let is_ibs = self.plan.method == Method::Ibs;
        let undecoded = if is_ibs { Reason::OldKernel } else { Reason::UnsupportedEvent };
        let is_waiting = failure.is_none() && !self.has_opened;
        [
            (is_waiting, Reason::WarmingUp, "the first window has not opened"),
            (self.is_undecoded(), undecoded, "no sample tells where it was served"),
            (failure.is_none() && self.is_silent(), Reason::NeverCounted, name),
            (self.lacks_split_weight, Reason::OldKernel, "instruction latency needs Linux 5.12"),
        ]
        .into_iter()
        .filter(|&(holds, ..)| holds)
        .map(|(_, reason, detail)| (reason, detail.to_owned()))
        .chain(failure)
        .collect()
    }
}

impl<K: Kernel> CpuSampler<K> {
    fn open(kernel: &K, plan: &Sampler, cpu: u32, weight: u64) -> Result<Self, Refusal> {
        let mut groups = Vec::new();
        for planned in &plan.groups {
            let group =
                Group::open(kernel, &planned.events, Target::Cpu(cpu)).map_err(Refusal::Kernel)?;
            let ring = kernel.map_ring(group.last_fd(), RING_BYTES).map_err(Refusal::of_ring)?;
            groups.push((ring, group));
        }
        let sampler = Self { groups, is_starved: false };
        if weight > 1 {
            sampler.apply_weight(kernel, plan, weight);
        }
        Ok(sampler)
    }

    /// A failure here and in `apply_weight` means a dead event, which `time_sampled` then finds.
    fn set_enabled(&self, kernel: &K, enabled: bool) {
        for (_, group) in &self.groups {
            let _ = group.set_enabled(kernel, enabled);
        }
    }

    fn apply_weight(&self, kernel: &K, plan: &Sampler, weight: u64) {
        for ((_, group), planned) in self.groups.iter().zip(&plan.groups) {
            let _ = kernel.set_period(group.last_fd(), planned.period * weight);
        }
    }

    /// For how long all groups have sampled since the last time; `None` if one is dead.
    fn time_sampled(&mut self, kernel: &K) -> Option<Duration> {
        let mut least = u64::MAX;
        for (_, group) in &mut self.groups {
            least = least.min(match group.read(kernel).ok()? {
                Reading::Counted(delta) => delta.running,
                Reading::Unscheduled(_) => 0,
                Reading::Unchanged | Reading::Dissolved => return None,
            });
        }
        self.is_starved = least == 0;
        Some(Duration::from_nanos(least))
    }
}
