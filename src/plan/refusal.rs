use crate::host::Host;
use crate::model::Reason;
use crate::perf::Errno;

/// Why a group cannot be counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It opens, but others hold the counters that it needs.
    Busy,
    Kernel(Errno),
    Known(Reason, String),
}

impl Refusal {
    /// For the error of mapping a ring, where EPERM has its own meaning.
    pub fn of_ring(errno: Errno) -> Self {
        match errno {
            Errno::PERM => Self::Known(Reason::MemlockLimit, format!("mapping a ring: {errno}")),
            _ => Self::Kernel(errno),
        }
    }

    /// Whether the same group may work later.
    pub fn may_pass(&self) -> bool {
        use Errno as E;
        match self {
            Self::Busy => true,
            Self::Kernel(errno) => {
                let lasting =
                    [E::ACCESS, E::PERM, E::NOSYS, E::NOENT, E::INVAL, E::OPNOTSUPP, E::NXIO];
                !lasting.contains(errno)
            }
            Self::Known(reason, _) => *reason == Reason::MemlockLimit,
        }
    }

    /// The reason, and the particulars for a person. `what` names the event.
    pub fn explain(&self, what: &str, cpu: u32, host: &Host) -> (Reason, String) {
        let errno = match self {
            Self::Busy => {
                return (Reason::CountersBusy, format!("no counter for {what} on CPU {cpu}"));
            }
            Self::Known(reason, detail) => return (*reason, detail.clone()),
            Self::Kernel(errno) => *errno,
        };
        let access = &host.access;
        let reason = match errno {
            Errno::PERM | Errno::NOSYS if access.seccomp_filter => Reason::Seccomp,
            Errno::ACCESS if access.paranoid > Some(2) && !access.cap_sys_admin => {
                Reason::Paranoid3
            }
            Errno::ACCESS | Errno::PERM => Reason::PermissionDenied,
            Errno::MFILE | Errno::NFILE => Reason::FdLimit,
            Errno::BUSY => Reason::CountersBusy,
            Errno::NOENT | Errno::OPNOTSUPP if host.core_pmu(cpu).is_none() => Reason::NoPmu,
            Errno::NOENT
            | Errno::OPNOTSUPP
            | Errno::INVAL
            | Errno::NODATA
            | Errno::NOSYS
            | Errno::NXIO => Reason::UnsupportedEvent,
            _ => Reason::KernelError,
        };
        let mut detail = format!("{what} on CPU {cpu}: {errno}");
        if reason == Reason::NoPmu {
            detail = "sysfs lists no core PMU".into();
        } else if reason == Reason::PermissionDenied && (access.cap_perfmon || access.cap_sys_admin)
        {
            detail += "; the capability is there, so SELinux or AppArmor refuses";
        } else if let (Reason::PermissionDenied | Reason::Paranoid3, Some(level)) =
            (reason, access.paranoid)
        {
            detail += &format!("; kernel.perf_event_paranoid is {level}");
        }
        (reason, detail)
    }
}
