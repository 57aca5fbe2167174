use super::vocabulary;

vocabulary! {
    /// What a series is summed over. It is part of the family's name, so no sum counts twice.
    pub enum Scope {
        Host,
        Socket,
        Die,
        Numa,
        Cache,
        Core,
        Cpu,
        Cgroup,
    }
}

vocabulary! {
    /// The kind of a core in a hybrid CPU.
    pub enum CoreType {
        Performance,
        Efficiency,
        LowPower,
    }
}
