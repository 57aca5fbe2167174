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

impl Cpu {
    /// The same for SMT siblings, and for no other two CPUs.
    pub fn core_key(&self) -> [i32; 4] {
        [self.socket, self.die, self.cluster, self.core]
    }
}
