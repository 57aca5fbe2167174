//! What sampling with Arm's SPE needs besides its event.

use super::Refusal;
use crate::host::{Host, Pmu};
use crate::model::{CpuSet, Reason};
use crate::perf::TapPlan;
use crate::perf::spe::{PMU, SourceCodes};

#[derive(Clone, Debug)]
pub struct Tracing {
    /// The `attr.type` of each PMU, and its CPUs.
    pmus: Vec<(u32, Option<CpuSet>)>,
    codes: SourceCodes,
    /// The CPUs that are of the host's model, which is that of its first. `None` for all.
    of_known_model: Option<CpuSet>,
    /// Set if samples are to get a cgroup, which the trace does not hold.
    pub marks: Option<TapPlan>,
}

impl Tracing {
    /// All have one driver, and so the same terms.
    pub(super) fn any_pmu(host: &Host) -> Result<&Pmu, (Reason, String)> {
        host.instances(PMU).next().ok_or_else(|| (Reason::NoSpe, format!("sysfs lists no {PMU}_0")))
    }

    pub(super) fn plan(host: &Host, marks: Option<TapPlan>) -> Self {
        // Each model of core has its own core PMU.
        let first = host.pmu_of(None);
        Self {
            pmus: host.instances(PMU).map(|pmu| (pmu.kind, pmu.cpumask.clone())).collect(),
            codes: SourceCodes::of(&host.model),
            of_known_model: first.and_then(|pmu| pmu.cpus.clone()),
            marks,
        }
    }

    /// The `attr.type` of SPE on a CPU, and the codes that it writes there.
    pub fn on(&self, cpu: u32) -> Result<(u32, SourceCodes), Refusal> {
        let covers = |cpus: &Option<CpuSet>| cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu));
        let missing = || Refusal::Known(Reason::NoSpe, format!("no SPE PMU covers CPU {cpu}"));
        let &(kind, _) = self.pmus.iter().find(|(_, cpus)| covers(cpus)).ok_or_else(missing)?;
        Ok((kind, if covers(&self.of_known_model) { self.codes } else { SourceCodes::Unknown }))
    }
}
