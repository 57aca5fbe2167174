use super::vocabulary;

vocabulary! {
    /// Topdown level 1: what became of a pipeline slot.
    pub enum Category {
        Retiring,
        BadSpeculation,
        FrontendBound,
        BackendBound,
        SmtContention,
    }
}

vocabulary! {
    /// Topdown level 2.
    pub enum Detail {
        LightOperations,
        HeavyOperations,
        BranchMispredicts,
        MachineClears,
        FetchLatency,
        FetchBandwidth,
        MemoryBound,
        CoreBound,
    }
}

impl Detail {
    pub fn category(self) -> Category {
        match self {
            Self::LightOperations | Self::HeavyOperations => Category::Retiring,
            Self::BranchMispredicts | Self::MachineClears => Category::BadSpeculation,
            Self::FetchLatency | Self::FetchBandwidth => Category::FrontendBound,
            Self::MemoryBound | Self::CoreBound => Category::BackendBound,
        }
    }
}
