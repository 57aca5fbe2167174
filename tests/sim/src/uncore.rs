//! The PMUs beside the cores. A unit sees the load of the CPU that reads it, times its CPUs.

use std::collections::BTreeSet;

use uarch_exporter::host::{Cpu, Pmu, Topology};
use uarch_exporter::model::Level::{LocalDram, RemoteDram};

use crate::Quantity::{Cycles, Loads, Seconds, Stores, Unhalted};
use crate::design::{CounterMask, Formula};
use crate::sysfs::files;

pub const MSR: u32 = 12;
const POWER: u32 = 13;
const AMD_L3: u32 = 14;
const AMD_DF: u32 = 15;
const FIRST_CONTROLLER: u32 = 20;
const CONTROLLERS: u32 = 2;

pub const TSC_HERTZ: f64 = 2.4e9;
pub const IDLE_WATTS_PER_CPU: f64 = 1.5;
pub const JOULES_PER_CYCLE: f64 = 1e-9;
/// The share of stores that cause a line to be written to DRAM.
pub const WRITTEN_BACK: f64 = 0.002;

fn pmu(name: &str, kind: u32, formats: &[(&str, &str)], events: &[(&str, &str)]) -> Pmu {
    let formats = files(&[&[("event", "config:0-7"), ("umask", "config:8-15")], formats]);
    let cpumask = (kind != MSR).then(Default::default);
    Pmu { name: name.into(), kind, cpumask, formats, events: files(&[events]), ..Pmu::default() }
}

fn with_controllers(name: &str, formats: &[(&str, &str)], events: &[(&str, &str)]) -> Vec<Pmu> {
    let msr = [("tsc", "event=0x00"), ("aperf", "event=0x01"), ("mperf", "event=0x02")];
    let energy = [
        ("energy-pkg", "event=0x02"),
        ("energy-pkg.scale", "2.3283064365386962890625e-10"),
        ("energy-pkg.unit", "Joules"),
    ];
    let controller = |n| pmu(&format!("{name}_{n}"), FIRST_CONTROLLER + n, formats, events);
    let others = [pmu("msr", MSR, &[], &msr), pmu("power", POWER, &[], &energy)];
    (0..CONTROLLERS).map(controller).chain(others).collect()
}

pub fn intel() -> Vec<Pmu> {
    let events = [
        ("cas_count_read", "event=0x0a,umask=0x01"),
        ("cas_count_read.scale", "6.103515625e-5"),
        ("cas_count_read.unit", "MiB"),
        ("cas_count_write", "event=0x0a,umask=0x02"),
        ("cas_count_write.scale", "6.103515625e-5"),
        ("cas_count_write.unit", "MiB"),
    ];
    with_controllers("uncore_imc", &[], &events)
}

pub fn amd() -> Vec<Pmu> {
    let fabric = pmu("amd_df", AMD_DF, &[("event", "config:0-7,32-35,59-60")], &[]);
    let others = vec![pmu("amd_l3", AMD_L3, &[], &[]), fabric];
    [with_controllers("amd_umc", &[("rdwrmask", "config:8-9")], &[]), others].concat()
}

/// What tells the units of a PMU apart.
fn unit_of(kind: u32, cpu: &Cpu) -> (i32, Option<u32>) {
    (cpu.socket, cpu.caches.last().filter(|_| kind == AMD_L3).and_then(|l3| l3.shared_by.first()))
}

/// Gives each unit to its first online CPU.
pub fn assign_cpus(pmus: &mut [Pmu], online: &Topology) {
    // The mask of SPE holds all of its CPUs.
    let is_uncore = |pmu: &&mut Pmu| pmu.cpumask.is_some() && !pmu.is_instance_of("arm_spe");
    for Pmu { kind, cpumask, .. } in pmus.iter_mut().filter(is_uncore) {
        let mut units = BTreeSet::new();
        let first = online.cpus.iter().filter(|cpu| units.insert(unit_of(*kind, cpu)));
        *cpumask = Some(first.map(|cpu| cpu.id).collect());
    }
}

/// The counters that can hold an event, and what it counts.
pub fn event(kind: u32, code: u64, topology: &Topology) -> (CounterMask, Formula) {
    let in_first_unit = |cpu: &&Cpu| unit_of(kind, cpu) == unit_of(kind, &topology.cpus[0]);
    let cpus = topology.cpus.iter().filter(in_first_unit).count() as f64;
    let from_dram =
        |share| vec![(Loads(LocalDram), cpus * share), (Loads(RemoteDram), cpus * share)];
    let joule = 2f64.powi(32) * cpus;
    let formula = match (kind, code) {
        (MSR, 0) => vec![(Seconds, TSC_HERTZ)],
        (MSR, 1) => vec![(Cycles, 1.0)],
        (MSR, 2) => vec![(Unhalted, TSC_HERTZ)],
        (POWER, 2) => {
            vec![(Seconds, IDLE_WATTS_PER_CPU * joule), (Cycles, JOULES_PER_CYCLE * joule)]
        }
        (AMD_L3, 0xff04) => from_dram(3.0),
        (AMD_L3, 0x0104) => from_dram(1.0),
        (AMD_DF, _) if code & 0xff3f == 0x3807 => from_dram(1.0 / 8.0),
        (FIRST_CONTROLLER.., 0x010a) => from_dram(1.0 / f64::from(CONTROLLERS)),
        (FIRST_CONTROLLER.., 0x020a) => {
            vec![(Stores, cpus * WRITTEN_BACK / f64::from(CONTROLLERS))]
        }
        _ => vec![],
    };
    (if [MSR, POWER].contains(&kind) { 0 } else { 0xf }, formula)
}
