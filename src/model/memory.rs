use super::vocabulary;

vocabulary! {
    /// Where a memory access was served.
    pub enum Level {
        L1,
        L1Miss,
        FillBuffer,
        L2,
        L3,
        L4,
        L3OrPeer,
        PeerCache,
        RemoteCache,
        LocalDram,
        RemoteDram,
        RemoteUnknown,
        Pmem,
        Cxl,
        Io,
        Uncached,
        Unknown,
    }
}

vocabulary! {
    /// What other caches answered. Traffic between the cores of one L3 shows only here.
    pub enum Snoop {
        Hitm,
        Peer,
        Forward,
        Hit,
        Miss,
        None,
        Unknown,
    }
}

vocabulary! {
    pub enum Op {
        Load,
        Store,
    }
}

/// One sampled load or store. A latency of 0 means that the hardware gave none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySample {
    pub op: Op,
    pub level: Level,
    pub snoop: Snoop,
    pub load_latency: u32,
    pub instruction_latency: u32,
    /// The id of the task's cgroup; 0 if that is not sampled.
    pub cgroup: u64,
}

impl MemorySample {
    /// Whether a threshold on load latency lets this sample through. It never stops a store.
    pub fn reaches(&self, min_latency: u32) -> bool {
        self.op == Op::Store || self.load_latency >= min_latency
    }
}
