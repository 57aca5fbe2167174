use std::time::Duration;

use super::planner::Planner;
use super::tap::Tap;
use super::{At, Sink};
use crate::model::Metric;
use crate::perf::{Errno, Group, Kernel, Reading, Target};
use crate::plan::{Program, Refusal};

/// With no time on the counters for this long, a group's series are absent.
const MISSING: Duration = Duration::from_millis(50);
/// Longer than the kernel takes to rotate through another user's groups.
const STARVED: Duration = Duration::from_millis(80);

/// A counting group, and how it has fared.
pub struct Watched<K: Kernel> {
    pub events: Vec<usize>,
    pub tap: Option<Tap<K>>,
    pub group: Group<K>,
    last_read: Duration,
    unscheduled_for: Duration,
    /// Reads in a row that showed multiplexing.
    multiplexed: u32,
}

impl<K: Kernel> Watched<K> {
    pub fn open(kernel: &K, program: &Program, events: &[usize], cpu: u32) -> Result<Self, Errno> {
        Ok(Self::new(events, Group::open(kernel, program.attrs(events), Target::Cpu(cpu))?, None))
    }

    /// `None` if the group need not tell cgroups apart.
    pub fn open_tapped(
        kernel: &K,
        planner: &Planner,
        events: &[usize],
        cpu: u32,
        is_turn: bool,
    ) -> Result<Option<Self>, Refusal> {
        let program = &planner.program;
        let Some(tapping) = planner.tapping.as_ref().filter(|_| program.is_tapped(events)) else {
            return Ok(None);
        };
        let members = tapping.plan.members(tapping.slow_tick(is_turn));
        let group = Group::open(kernel, program.attrs(events).chain(&members), Target::Cpu(cpu))
            .map_err(Refusal::Kernel)?;
        let switches = events
            .iter()
            .position(|&event| Some(event) == program.attributed_event(Metric::ContextSwitches));
        let tap = Tap::new(kernel, &group, switches, planner.costs_of(events))?;
        Ok(Some(Self::new(events, group, Some(tap))))
    }

    fn new(events: &[usize], group: Group<K>, tap: Option<Tap<K>>) -> Self {
        let (last_read, unscheduled_for) = Default::default();
        Self { events: events.to_vec(), tap, group, last_read, unscheduled_for, multiplexed: 0 }
    }

    pub fn start(&mut self, kernel: &K, now: Duration) -> Result<(), Errno> {
        self.tap.iter_mut().for_each(|tap| tap.rebase(&self.group));
        self.last_read = now;
        self.group.set_enabled(kernel, true)
    }

    /// Returns whether the group is still alive.
    pub fn read(&mut self, kernel: &K, at: At, sink: &mut impl Sink) -> bool {
        match self.group.read(kernel) {
            Ok(Reading::Counted(delta)) => {
                self.unscheduled_for = Duration::ZERO;
                self.multiplexed =
                    if delta.is_multiplexed() { self.multiplexed.saturating_add(1) } else { 0 };
                sink.counted(at, &self.events, delta);
            }
            Ok(Reading::Unscheduled(time)) => {
                self.unscheduled_for = time;
                if self.is_missing() {
                    sink.starved(at, &self.events);
                }
            }
            // The clock of an event stops for good when its CPU goes offline.
            Ok(Reading::Unchanged) => return at.now < self.last_read + MISSING,
            Ok(Reading::Dissolved) | Err(_) => return false,
        }
        self.last_read = at.now;
        true
    }

    pub fn is_missing(&self) -> bool {
        self.unscheduled_for >= MISSING
    }

    pub fn is_starving(&self) -> bool {
        self.unscheduled_for >= STARVED
    }

    pub fn is_contended(&self) -> bool {
        self.multiplexed >= 2 || self.is_missing()
    }

    /// Whether an early read would help to tell a passing disturbance from a lasting one.
    pub fn is_in_doubt(&self) -> bool {
        self.multiplexed == 1 || !self.unscheduled_for.is_zero()
    }
}
