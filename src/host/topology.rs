use std::collections::BTreeMap;

use crate::model::{CoreType, CpuSet};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    /// The online CPUs, by rising number.
    pub cpus: Vec<Cpu>,
}

/// One CPU, with the ids that `perf stat` gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cpu {
    pub id: u32,
    pub socket: i32,
    pub die: i32,
    pub cluster: i32,
    pub core: i32,
    /// -1 without NUMA.
    pub numa_node: i32,
    /// In the order of sysfs.
    pub caches: Vec<Cache>,
    /// Only in hybrid CPUs.
    pub core_type: Option<CoreType>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    pub level: u8,
    pub shared_by: CpuSet,
}

impl Topology {
    /// Takes each CPU with its SMT siblings. Some packages of two chips repeat their core ids and
    /// have no other id to tell the chips apart; there each repeat gets a cluster of its own.
    pub(crate) fn with_distinct_cores(cpus: Vec<(Cpu, CpuSet)>) -> Self {
        let mut cores_by_key: BTreeMap<[i32; 4], Vec<CpuSet>> = BTreeMap::new();
        let distinct = cpus.into_iter().map(|(mut cpu, siblings)| {
            if !siblings.is_empty() {
                let cores = cores_by_key.entry(cpu.core_key()).or_default();
                let is_its_core = |core: &CpuSet| core.contains(cpu.id);
                let repeat = cores.iter().position(is_its_core).unwrap_or_else(|| {
                    cores.push(siblings.clone());
                    cores.len() - 1
                });
                cpu.cluster = cpu.cluster.saturating_add(repeat as i32);
            }
            cpu
        });
        Self { cpus: distinct.collect() }
    }
}

/// The kind of core that one of a hybrid CPU's PMUs counts.
pub fn core_type_of_pmu(name: &str) -> Option<CoreType> {
    match name {
        "cpu_core" => Some(CoreType::Performance),
        "cpu_atom" => Some(CoreType::Efficiency),
        "cpu_lowpower" => Some(CoreType::LowPower),
        _ => None,
    }
}

impl Cpu {
    /// `perf stat` looks at no more.
    pub const MAX_CACHES: usize = 4;

    /// The same for SMT siblings, and for no other two CPUs.
    pub fn core_key(&self) -> [i32; 4] {
        [self.socket, self.die, self.cluster, self.core]
    }
}
