//! What this machine is.

mod access;
mod cpu_model;
mod pmu;
mod topology;

pub use access::Access;
pub use cpu_model::{CpuModel, Vendor};
pub use pmu::{Config, EncodeError, Pmu};
pub use topology::{Cache, Cpu, Topology};

use crate::model::CpuSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Host {
    pub topology: Topology,
    /// The CPUs named by `isolcpus` or `nohz_full`.
    pub isolated: CpuSet,
    pub model: CpuModel,
    pub pmus: Vec<Pmu>,
    pub access: Access,
}

impl Host {
    pub fn pmu(&self, name: &str) -> Option<&Pmu> {
        self.pmus.iter().find(|pmu| pmu.name == name)
    }

    /// The PMU that counts the core events of `cpu`.
    pub fn core_pmu(&self, cpu: u32) -> Option<&Pmu> {
        self.pmus
            .iter()
            .find(|pmu| pmu.cpus.as_ref().map_or(pmu.name == "cpu", |c| c.contains(cpu)))
    }
}
