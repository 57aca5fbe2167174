/// What this process is allowed, to tell apart the causes of a refusal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// `kernel.perf_event_paranoid`; `None` if it cannot be read.
    pub paranoid: Option<i32>,
    /// Capabilities count only in the initial user namespace.
    pub cap_perfmon: bool,
    pub cap_sys_admin: bool,
    pub seccomp_filter: bool,
}
