//! The diagnosis for a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Diagnosis, Plan, Status};
use crate::cli::table::{printable, table};
use crate::host::Pmu;

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Host\n{}",
            table(["", ""], self.host().map(|(name, text)| [name.into(), text]))
        )?;
        let mut seen = BTreeSet::new();
        let is_new = |Plan { outline, .. }: &&Plan| {
            seen.insert((
                Pmu::stem(&outline.pmu).to_owned(),
                outline.always.clone(),
                outline.turns.clone(),
            ))
        };
        let groups: Vec<_> = self.plans.iter().filter(is_new).flat_map(groups).collect();
        if !groups.is_empty() {
            write!(f, "\nPlan\n{}", table(["", "", ""], groups))?;
        }
        let (series, of_cgroups) = (self.series, self.cgroup_series);
        writeln!(
            f,
            "  {series} series so far, and {of_cgroups} of cgroups. Memory levels add theirs as they are seen."
        )?;

        let rows = self.collectors.iter().map(|verdict| {
            let name = verdict
                .core_type
                .map_or(verdict.collector.into(), |of| format!("{} ({of})", verdict.collector));
            let status = match verdict.status {
                Status::Works => "works",
                Status::Partial => "works in part",
                Status::Blocked => "blocked",
            };
            let why = verdict
                .blocker
                .as_ref()
                .map(|blocker| format!("{}: {}", blocker.reason, blocker.detail));
            [name, status.into(), why.unwrap_or_default()]
        });
        write!(f, "\nCollectors\n{}", table(["", "", ""], rows))?;

        let mut told = BTreeSet::new();
        for blocker in self.collectors.iter().filter_map(|verdict| verdict.blocker.as_ref()) {
            if told.insert((blocker.reason, None)) {
                writeln!(
                    f,
                    "\n{}: {}.\n  Remedy: {}.",
                    blocker.reason, blocker.meaning, blocker.remedy
                )?;
            }
            if let Some(command) =
                blocker.cure.command.as_ref().filter(|c| told.insert((blocker.reason, Some(*c))))
            {
                writeln!(f, "  Command: {command}")?;
                blocker
                    .cure
                    .chart_value
                    .iter()
                    .try_for_each(|value| writeln!(f, "  Helm:    --set '{value}'"))?;
            }
        }
        Ok(())
    }
}

impl Diagnosis {
    fn host(&self) -> [(&str, String); 5] {
        let Self { cpu, cpus, access, .. } = self;
        let count = |name: &str, key: &dyn Fn(&super::Place) -> [i32; 3]| {
            let count = cpus.iter().map(key).collect::<BTreeSet<_>>().len();
            format!("{count} {name}{}", if count == 1 { "" } else { "s" })
        };
        let level = cpus.iter().map(|place| place.cache_level).max().unwrap_or(0);
        let topology = [
            count("socket", &|p| [p.socket, 0, 0]),
            count("NUMA node", &|p| [p.numa_node, 0, 0]),
            count(&format!("L{level} cache"), &|p| [p.socket, p.die, p.cache_id]),
            count("core", &|p| [p.socket, p.die, p.core]),
            count("CPU", &|p| [p.cpu as i32, 0, 0]),
        ];
        let mut pmus = BTreeMap::<&str, usize>::new();
        self.pmus.iter().for_each(|name| *pmus.entry(Pmu::stem(name)).or_default() += 1);
        let pmus: Vec<_> = pmus
            .into_iter()
            .map(|(name, n)| if n > 1 { format!("{name} ×{n}") } else { name.into() })
            .collect();
        let paranoid =
            access.perf_event_paranoid.map_or("unknown".into(), |level| level.to_string());
        let [perfmon, admin, seccomp] =
            [access.cap_perfmon, access.cap_sys_admin, access.seccomp_filter]
                .map(|is| if is { "yes" } else { "no" });
        let guest = if cpu.is_guest { ", in a virtual machine" } else { "" };
        [
            (
                "CPU",
                format!(
                    "{} ({} family {:#x} model {:#x}: {})",
                    printable(&cpu.name),
                    cpu.vendor,
                    cpu.family,
                    cpu.model,
                    cpu.microarchitecture
                ),
            ),
            ("Topology", format!("{}; measuring CPUs {}", topology.join(", "), self.measured_cpus)),
            ("Kernel", format!("{}{guest}", self.kernel)),
            ("PMUs", pmus.join(", ")),
            (
                "Access",
                format!(
                    "perf_event_paranoid {paranoid}, CAP_PERFMON {perfmon}, CAP_SYS_ADMIN {admin}, seccomp filter {seccomp}"
                ),
            ),
        ]
    }
}

fn groups(Plan { outline, free_counters }: &Plan) -> Vec<[String; 3]> {
    let free = free_counters.map(|free| ("free".into(), format!("{free} general counters")));
    let always = outline.always.iter().map(|group| ("always".into(), group.join(" ")));
    let turns = (1..)
        .zip(&outline.turns)
        .map(|(number, group)| (format!("turn {number}"), group.join(" ")));
    let samplers = outline.samplers.iter().map(|name| ("samples".into(), name.clone()));
    let rows = free.into_iter().chain(always).chain(turns).chain(samplers);
    let names = [outline.pmu.clone()].into_iter().chain(std::iter::repeat(String::new()));
    names.zip(rows).map(|(pmu, (role, events))| [pmu, role, events]).collect()
}
