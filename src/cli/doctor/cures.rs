//! What to type for each blocker.

use serde::Serialize;

use crate::host::{Host, Vendor};
use crate::model::{Collector, Reason};

#[derive(Default, Serialize)]
pub struct Cure {
    /// For a shell on the host.
    pub command: Option<String>,
    /// For `helm --set`.
    pub chart_value: Option<String>,
}

pub fn cure(reason: Reason, collector: Collector, host: &Host) -> Cure {
    // Not setcap, which would show every local user the addresses that `mem` samples.
    const GRANT: &str = "sudo uarch-exporter  # in a unit: AmbientCapabilities=CAP_PERFMON";
    const PERFMON: &str = "containerSecurityContext.capabilities.add={PERFMON}";
    let both = |command: &str, value: &str| Cure {
        command: Some(command.into()),
        chart_value: Some(value.to_owned()).filter(|value| !value.is_empty()),
    };
    match reason {
        Reason::PermissionDenied if !host.access.cap_perfmon && !host.access.cap_sys_admin => {
            both(GRANT, PERFMON)
        }
        Reason::Paranoid3 if host.access.cap_perfmon => {
            both("sudo sysctl kernel.perf_event_paranoid=2", "sysAdmin=true")
        }
        Reason::Paranoid3 => both(
            "sudo uarch-exporter  # in a unit: AmbientCapabilities=CAP_SYS_ADMIN",
            "sysAdmin=true",
        ),
        Reason::Seccomp => both(
            "docker run --cap-add PERFMON …  # in a unit: SystemCallFilter=perf_event_open",
            PERFMON,
        ),
        Reason::FdLimit => both("ulimit -n 524288  # as root; in a unit: LimitNOFILE=524288", ""),
        Reason::MemlockLimit => both(
            "ulimit -l unlimited  # as root; in a unit: LimitMEMLOCK=infinity",
            "containerSecurityContext.capabilities.add={PERFMON,IPC_LOCK}",
        ),
        Reason::CountersBusy => both(
            "sudo ls -l /proc/*/fd/* | grep perf_event  # shows the processes that hold counters",
            "",
        ),
        Reason::NoUncore if host.model.vendor == Vendor::Amd => {
            both("sudo modprobe -a amd_uncore rapl", "")
        }
        Reason::NoUncore => both("sudo modprobe -a intel_uncore rapl", ""),
        Reason::NoTracefs => both("sudo mount -t tracefs none /sys/kernel/tracing", ""),
        Reason::NoCgroupfs | Reason::PartialCgroupfs => {
            both("docker run -v /sys/fs/cgroup:/sys/fs/cgroup:ro …", "cgroups.enabled=true")
        }
        Reason::NoCgroupController => {
            both("echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control", "")
        }
        Reason::Throttled => both("sudo sysctl kernel.perf_event_max_sample_rate=10000", ""),
        Reason::UnsupportedCpu | Reason::UnsupportedEvent if collector != Collector::Events => {
            both(
                &format!("uarch-exporter --no-collector.{collector}"),
                &format!("config.collector.{collector}=false"),
            )
        }
        _ => Cure::default(),
    }
}
