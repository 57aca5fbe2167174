use std::rc::Rc;
use std::time::Duration;

use super::{At, Sink};
use crate::perf::{Errno, Group, Kernel, Reading, Target};
use crate::plan::{Program, Refusal, Schedule};

/// With no time on the counters for this long, a group's series are absent.
const MISSING: Duration = Duration::from_millis(50);
/// Longer than the kernel takes to rotate through another user's groups.
const STARVED: Duration = Duration::from_millis(80);

/// The open counting groups of one program on one CPU.
pub struct Counters<K: Kernel> {
    pub schedule: Rc<Schedule>,
    always: Vec<Watched<K>>,
    turns: Vec<Watched<K>>,
    running_turn: Option<usize>,
    /// The CPU went offline, or the kernel failed. These groups will never count again.
    pub is_dead: bool,
}

/// A group, and how it has fared.
struct Watched<K: Kernel> {
    group: Group<K>,
    last_read: Duration,
    unscheduled_for: Duration,
    /// Reads in a row that showed multiplexing.
    multiplexed: u32,
}

impl<K: Kernel> Counters<K> {
    /// Opens all groups and starts those that stay on. After a failure, the schedule says why.
    pub fn open(
        kernel: &K,
        program: &Program,
        schedule: &Rc<Schedule>,
        at: At,
        sink: &mut impl Sink,
    ) -> Self {
        let open = |groups: &[Vec<usize>]| -> Result<Vec<_>, Errno> {
            let group = |events| Group::open(kernel, program.attrs(events), Target::Cpu(at.cpu));
            groups.iter().map(|events| Ok(Watched::new(group(events)?, kernel.now()))).collect()
        };
        let start = || -> Result<Self, Errno> {
            let (always, turns) = (open(&schedule.always)?, open(&schedule.turns)?);
            always.iter().try_for_each(|watched| watched.group.set_enabled(kernel, true))?;
            Ok(Self { always, turns, ..Self::closed(Rc::clone(schedule)) })
        };
        let counters = start().unwrap_or_else(|errno| {
            Self::closed(Rc::new(schedule.refused(&Refusal::Kernel(errno))))
        });
        sink.scheduled(At { now: kernel.now(), ..at }, &counters.schedule);
        counters
    }

    pub fn closed(schedule: Rc<Schedule>) -> Self {
        Self { schedule, always: Vec::new(), turns: Vec::new(), running_turn: None, is_dead: false }
    }

    /// Reads the groups that stay on.
    pub fn read(&mut self, kernel: &K, at: At, sink: &mut impl Sink) {
        for (watched, events) in self.always.iter_mut().zip(&self.schedule.always) {
            self.is_dead |= !watched.read(kernel, at, events, sink);
        }
    }

    /// Ends the running turn, if any. Its group is read while off, which interrupts no CPU.
    pub fn end_turn(&mut self, kernel: &K, at: At, sink: &mut impl Sink) {
        if let (Some(base), false) = (self.always.first_mut(), self.turns.is_empty()) {
            self.is_dead |= !base.read(kernel, at, &self.schedule.always[0], sink);
        }
        if let Some(turn) = self.running_turn.take() {
            let watched = &mut self.turns[turn];
            self.is_dead |= watched.group.set_enabled(kernel, false).is_err()
                || !watched.read(kernel, at, &self.schedule.turns[turn], sink);
        }
    }

    /// Starts the turn that `position` in the endless round stands for.
    pub fn start_turn(&mut self, kernel: &K, at: At, position: usize, sink: &mut impl Sink) {
        let Some(turn) = position.checked_rem(self.turns.len()) else { return };
        self.is_dead |= self.turns[turn].group.set_enabled(kernel, true).is_err();
        self.turns[turn].last_read = at.now;
        self.running_turn = Some(turn);
        sink.turn_started(at, &self.schedule.turns[turn]);
    }

    fn watched(&self) -> impl Iterator<Item = (&Watched<K>, &Vec<usize>)> {
        let always = self.always.iter().zip(&self.schedule.always);
        always.chain(self.turns.iter().zip(&self.schedule.turns))
    }

    /// The events whose last read gave no data.
    pub fn missing_events(&self) -> impl Iterator<Item = usize> + '_ {
        let missing = self.watched().filter(|(watched, _)| watched.unscheduled_for >= MISSING);
        missing.flat_map(|(_, events)| events.iter().copied())
    }

    pub fn is_starving(&self) -> bool {
        self.watched().any(|(watched, _)| watched.unscheduled_for >= STARVED)
    }

    /// Whether the schedule no longer fits beside the other users of the PMU.
    pub fn is_contended(&self) -> bool {
        self.watched().any(|(w, _)| w.multiplexed >= 2 || w.unscheduled_for >= MISSING)
    }

    /// Whether an early read would help to tell a passing disturbance from a lasting one.
    pub fn is_in_doubt(&self) -> bool {
        self.always.iter().any(|w| w.multiplexed == 1 || !w.unscheduled_for.is_zero())
    }
}

impl<K: Kernel> Watched<K> {
    fn new(group: Group<K>, now: Duration) -> Self {
        Self { group, last_read: now, unscheduled_for: Duration::ZERO, multiplexed: 0 }
    }

    /// Returns whether the group is still alive.
    fn read(&mut self, kernel: &K, at: At, events: &[usize], sink: &mut impl Sink) -> bool {
        match self.group.read(kernel) {
            Ok(Reading::Counted(delta)) => {
                self.unscheduled_for = Duration::ZERO;
                self.multiplexed =
                    if delta.is_multiplexed() { self.multiplexed.saturating_add(1) } else { 0 };
                sink.counted(at, events, delta);
            }
            Ok(Reading::Unscheduled(time)) => {
                self.unscheduled_for = time;
                if time >= MISSING {
                    sink.starved(at, events);
                }
            }
            // The clock of an event stops for good when its CPU goes offline.
            Ok(Reading::Unchanged) => return at.now < self.last_read + MISSING,
            Ok(Reading::Dissolved) | Err(_) => return false,
        }
        self.last_read = at.now;
        true
    }
}
