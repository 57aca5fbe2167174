use super::vocabulary;

vocabulary! {
    /// Which way bytes went between a socket and its DRAM.
    pub enum Direction {
        Read,
        Write,
        Unknown,
    }
}

vocabulary! {
    /// What used the energy. `Package` includes `Cores` and `Gpu`.
    pub enum Domain {
        Package,
        Cores,
        Dram,
        Gpu,
    }
}
