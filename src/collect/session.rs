use std::io;
use std::time::Duration;

use super::Sink;
use super::bank::Bank;
use crate::catalog::{self, CatalogError, Family};
use crate::host::{Cpu, Host};
use crate::model::{CpuSet, Problem, Reason, Settings};
use crate::perf::Kernel;
use crate::plan::{self, FdUse, Program};

/// Intel's topdown fractions have 8 bits, so they blur when left unread for long.
const READ_EVERY: Duration = Duration::from_secs(2);
/// The wait for a read that is to confirm a suspicion.
const READ_SOON: Duration = Duration::from_millis(125);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot read the host: {0}; check --path.sysfs and --path.procfs")]
    Host(#[from] io::Error),
    #[error(
        "no CPU to measure: CPUs {online} are online, but {why}; name some of them with --cpus"
    )]
    NoCpus { online: CpuSet, why: String },
    #[error(transparent)]
    Catalog(#[from] CatalogError),
}

/// The measuring of one host.
pub struct Session<K: Kernel> {
    banks: Vec<Bank<K>>,
    kernel: K,
    settings: Settings,
    host: Host,
    family: Family,
    next_read: Duration,
    problems: Vec<Problem>,
}

impl<K: Kernel> Session<K> {
    /// Plans, and starts counting. `make_sink` learns what the host is.
    pub fn start<S: Sink>(
        kernel: K,
        settings: &Settings,
        make_sink: impl FnOnce(&Host, &Family, Duration) -> S,
    ) -> Result<(Self, S), StartError> {
        let host = kernel.host()?;
        let family = catalog::family_of(&host.model)?.unwrap_or_default();
        if measured_cpus(&host, settings).is_empty() {
            let why = match &settings.cpus {
                Some(named) => format!("--cpus is {named}"),
                None => "all are isolated".into(),
            };
            return Err(StartError::NoCpus { online: online_in(&host), why });
        }
        let fd_limit = kernel.raise_fd_limit();
        let (settings, next_read) = (settings.clone(), Duration::ZERO);
        let mut session = Self {
            banks: Vec::new(),
            kernel,
            settings,
            host,
            family,
            next_read,
            problems: Vec::new(),
        };
        session.plan_new_core_types()?;
        session.ration_fds(fd_limit);

        let mut sink = make_sink(&session.host, &session.family, session.kernel.now());
        session.follow_host(0, &mut sink);
        session.next_read = session.kernel.now() + READ_SOON;
        session.step(&mut sink);
        session.update_problems();
        Ok((session, sink))
    }

    pub fn now(&self) -> Duration {
        self.kernel.now()
    }

    /// Does what is due, and returns how long nothing else is.
    pub fn step(&mut self, sink: &mut impl Sink) -> Duration {
        if self.kernel.now() >= self.next_read {
            self.read(sink);
        }
        let mut next = self.next_read;
        for bank in &mut self.banks {
            if !bank.review(&self.kernel, sink) {
                next = Duration::ZERO;
            }
            next = next.min(bank.step(&self.kernel, sink).unwrap_or(next));
        }
        next.saturating_sub(self.kernel.now())
    }

    /// Brings the sink up to this moment.
    pub fn read(&mut self, sink: &mut impl Sink) {
        self.banks.iter_mut().for_each(|bank| bank.read(&self.kernel, sink));
        self.notice_hotplug(sink);
        self.update_problems();
        // Often enough for the sliding window's edge to be sharp.
        let every = (self.settings.window / 12).clamp(READ_SOON, READ_EVERY);
        let is_in_doubt = self.banks.iter().any(Bank::is_in_doubt);
        self.next_read = self.kernel.now() + if is_in_doubt { READ_SOON } else { every };
    }

    /// The problems as of the last read.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    fn update_problems(&mut self) {
        let mut problems = Vec::new();
        self.banks.iter().for_each(|bank| bank.problems(&self.host, &mut problems));
        let is_news = |problem: &&Problem, known: &[Problem]| {
            problem.reason != Reason::WarmingUp
                && !known.iter().any(|other| other.key() == problem.key())
        };
        for problem in problems.iter().filter(|problem| is_news(problem, &self.problems)) {
            log::warn!("{problem}");
        }
        for problem in self.problems.iter().filter(|problem| is_news(problem, &problems)) {
            log::info!("collector {}: {} is over", problem.collector, problem.reason);
        }
        self.problems = problems;
    }

    fn notice_hotplug(&mut self, sink: &mut impl Sink) {
        let known = self.host.topology.cpus.iter().map(|cpu| cpu.id);
        let has_changed = self.kernel.online_cpus().is_ok_and(|online| !online.iter().eq(known));
        if !has_changed && !self.banks.iter().any(Bank::has_dead_cpu) {
            return;
        }
        match self.kernel.host() {
            Ok(host) => self.host = host,
            Err(error) => log::warn!("{}", StartError::Host(error)),
        }
        if has_changed {
            log::info!("CPUs {} are online", online_in(&self.host));
        }
        let announced = self.banks.len();
        if let Err(error) = self.plan_new_core_types() {
            log::error!("{error}");
        }
        self.follow_host(announced, sink);
    }

    fn follow_host(&mut self, announced_banks: usize, sink: &mut impl Sink) {
        self.banks[announced_banks..].iter().for_each(|bank| sink.program_added(bank.program()));
        let cpus = measured_cpus(&self.host, &self.settings);
        self.banks.iter_mut().for_each(|bank| bank.follow(&self.kernel, &cpus, sink));
    }

    fn plan_new_core_types(&mut self) -> Result<(), CatalogError> {
        let cpus = measured_cpus(&self.host, &self.settings);
        let pmu = |program: &Program| (program.is_software, program.core_type);
        for program in plan::programs(&self.host, &self.family, &self.settings)? {
            if let Some(cpu) = cpus.iter().find(|cpu| program.runs_on(cpu))
                && !self.banks.iter().any(|bank| pmu(bank.program()) == pmu(&program))
            {
                let index = self.banks.len();
                self.banks.push(Bank::new(&self.kernel, index, program, cpu.id, &self.settings));
            }
        }
        Ok(())
    }

    fn ration_fds(&mut self, limit: u64) {
        let cpus = measured_cpus(&self.host, &self.settings);
        let uses: Vec<_> = (self.banks.iter())
            .map(|bank| FdUse {
                program: bank.program(),
                schedule: &bank.first_schedule,
                cpus: cpus.iter().filter(|cpu| bank.program().runs_on(cpu)).count(),
            })
            .collect();
        let refused = plan::ration_fds(&uses, limit);
        for bank in self.banks.iter_mut().filter(|_| !refused.is_empty()) {
            if let Some(cpu) = cpus.iter().find(|cpu| bank.program().runs_on(cpu)) {
                bank.refuse(&self.kernel, cpu.id, &refused);
            }
        }
    }
}

fn measured_cpus<'a>(host: &'a Host, settings: &Settings) -> Vec<&'a Cpu> {
    let is_wanted = |cpu: &&Cpu| match &settings.cpus {
        Some(named) => named.contains(cpu.id),
        None => !host.isolated.contains(cpu.id),
    };
    host.topology.cpus.iter().filter(is_wanted).collect()
}

fn online_in(host: &Host) -> CpuSet {
    host.topology.cpus.iter().map(|cpu| cpu.id).collect()
}
