//! Where a sampled access was served, from the old and the new fields of `perf_mem_data_src`.

mod words;

use super::abi;
use crate::host::Vendor;
use crate::model::{Level, Op, Snoop};

/// A `PERF_SAMPLE_DATA_SRC` value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataSrc(pub u64);

impl DataSrc {
    /// `None` for what is neither a load nor a store.
    #[inline]
    pub fn op(self) -> Option<Op> {
        let flags = self.field(abi::PERF_MEM_OP_SHIFT, 5);
        if flags & abi::PERF_MEM_OP_LOAD != 0 {
            Some(Op::Load)
        } else {
            (flags & abi::PERF_MEM_OP_STORE != 0).then_some(Op::Store)
        }
    }

    /// The most telling of the snoop flags.
    #[inline]
    pub fn snoop(self) -> Snoop {
        let flags = self.field(abi::PERF_MEM_SNOOP_SHIFT, 5);
        let extended = self.field(abi::PERF_MEM_SNOOPX_SHIFT, 2);
        let by_priority = [
            (flags & abi::PERF_MEM_SNOOP_HITM, Snoop::Hitm),
            (extended & abi::PERF_MEM_SNOOPX_PEER, Snoop::Peer),
            (extended & abi::PERF_MEM_SNOOPX_FWD, Snoop::Forward),
            (flags & abi::PERF_MEM_SNOOP_HIT, Snoop::Hit),
            (flags & abi::PERF_MEM_SNOOP_MISS, Snoop::Miss),
            (flags & abi::PERF_MEM_SNOOP_NONE, Snoop::None),
        ];
        by_priority.iter().find(|(flag, _)| *flag != 0).map_or(Snoop::Unknown, |&(_, snoop)| snoop)
    }

    /// Exactly one level. The drivers set fields that contradict each other, so order matters.
    #[inline]
    pub fn level(self, vendor: Vendor) -> Level {
        if self.has(abi::PERF_MEM_LVL_MISS) && !self.has(abi::PERF_MEM_LVL_HIT) {
            return self.missed_level();
        }
        self.memory_level()
            .or_else(|| self.other_cache_level(vendor))
            .unwrap_or_else(|| self.own_cache_level())
    }

    /// The sample names only where the data was not.
    fn missed_level(self) -> Level {
        if self.is_remote() {
            Level::RemoteUnknown
        } else if self.snoop() == Snoop::Hitm {
            Level::PeerCache
        } else if self.has(abi::PERF_MEM_LVL_L1) {
            Level::L1Miss
        } else {
            Level::Unknown
        }
    }

    #[inline]
    fn memory_level(self) -> Option<Level> {
        let number = self.level_number();
        let remote_ram = self.has(abi::PERF_MEM_LVL_REM_RAM1 | abi::PERF_MEM_LVL_REM_RAM2);
        let is_mmio = self.field(abi::PERF_MEM_REGION_SHIFT, 5) == abi::PERF_MEM_REGION_MMIO;
        if self.has(abi::PERF_MEM_LVL_IO) || number == abi::PERF_MEM_LVLNUM_IO || is_mmio {
            Some(Level::Io)
        } else if self.has(abi::PERF_MEM_LVL_UNC) || number == abi::PERF_MEM_LVLNUM_UNC {
            Some(Level::Uncached)
        } else if number == abi::PERF_MEM_LVLNUM_PMEM {
            Some(Level::Pmem)
        } else if number == abi::PERF_MEM_LVLNUM_CXL {
            Some(Level::Cxl)
        } else if !(self.has(abi::PERF_MEM_LVL_LOC_RAM)
            || remote_ram
            || number == abi::PERF_MEM_LVLNUM_RAM)
        {
            None
        } else if !self.is_remote() && !remote_ram {
            Some(Level::LocalDram)
        } else if self.snoop() == Snoop::Hitm
            || self.field(abi::PERF_MEM_SNOOPX_SHIFT, 2) & abi::PERF_MEM_SNOOPX_FWD != 0
        {
            // Intel's E-cores say RAM also when a remote cache supplied the line.
            Some(Level::RemoteCache)
        } else {
            Some(Level::RemoteDram)
        }
    }

    #[inline]
    fn other_cache_level(self, vendor: Vendor) -> Option<Level> {
        let one_hop = self.has(abi::PERF_MEM_LVL_REM_CCE1);
        let flagged = one_hop || self.has(abi::PERF_MEM_LVL_REM_CCE2);
        if self.is_remote() {
            let is_cache = matches!(
                self.level_number(),
                abi::PERF_MEM_LVLNUM_L1..=abi::PERF_MEM_LVLNUM_L4 | abi::PERF_MEM_LVLNUM_ANY_CACHE
            );
            // AMD calls another CCX of the same node remote, at zero hops.
            Some(if self.field(abi::PERF_MEM_HOPS_SHIFT, 3) == abi::PERF_MEM_HOPS_0 {
                Level::PeerCache
            } else if flagged || is_cache {
                Level::RemoteCache
            } else {
                Level::RemoteUnknown
            })
        } else if one_hop && self.has(abi::PERF_MEM_LVL_L3) {
            Some(Level::L3OrPeer)
        } else if one_hop && vendor == Vendor::Amd {
            // Old kernels use the same flag for Intel's other socket.
            Some(Level::PeerCache)
        } else {
            flagged.then_some(Level::RemoteCache)
        }
    }

    #[inline]
    fn own_cache_level(self) -> Level {
        match self.level_number() {
            abi::PERF_MEM_LVLNUM_L1 | abi::PERF_MEM_LVLNUM_L0 => Level::L1,
            abi::PERF_MEM_LVLNUM_LFB | abi::PERF_MEM_LVLNUM_L2_MHB => Level::FillBuffer,
            abi::PERF_MEM_LVLNUM_L2 => Level::L2,
            abi::PERF_MEM_LVLNUM_L3 => Level::L3,
            abi::PERF_MEM_LVLNUM_L4 | abi::PERF_MEM_LVLNUM_MSC => Level::L4,
            0 | abi::PERF_MEM_LVLNUM_NA if self.has(abi::PERF_MEM_LVL_L1) => Level::L1,
            0 | abi::PERF_MEM_LVLNUM_NA if self.has(abi::PERF_MEM_LVL_LFB) => Level::FillBuffer,
            0 | abi::PERF_MEM_LVLNUM_NA if self.has(abi::PERF_MEM_LVL_L2) => Level::L2,
            0 | abi::PERF_MEM_LVLNUM_NA if self.has(abi::PERF_MEM_LVL_L3) => Level::L3,
            _ => Level::Unknown,
        }
    }

    /// Whether any of these old level flags is set.
    fn has(self, flags: u32) -> bool {
        self.field(abi::PERF_MEM_LVL_SHIFT, 14) & flags != 0
    }

    fn level_number(self) -> u32 {
        self.field(abi::PERF_MEM_LVLNUM_SHIFT, 4)
    }

    fn is_remote(self) -> bool {
        self.field(abi::PERF_MEM_REMOTE_SHIFT, 1) == 1
    }

    fn field(self, shift: u32, bits: u32) -> u32 {
        (self.0 >> shift) as u32 & ((1 << bits) - 1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use Level::*;

    fn check(vendor: Vendor, cases: &[(u64, Level, Snoop)]) {
        for &(value, level, snoop) in cases {
            let source = DataSrc(value);
            assert_eq!((source.level(vendor), source.snoop()), (level, snoop), "{value:#x}");
        }
    }

    #[test]
    fn classifies_what_the_intel_driver_emits() {
        let cases = [
            (0x200100142, L1, Snoop::None),
            (0x1800100242, FillBuffer, Snoop::None),
            (0x400100442, L2, Snoop::None),
            (0x600100842, L3, Snoop::None),
            (0x600400842, L3, Snoop::Miss),
            (0x600200842, L3, Snoop::Hit),
            (0x600800842, L3, Snoop::Hitm),
            (0x4600000842, L3, Snoop::Forward),
            (0x600080082, Unknown, Snoop::Unknown),
            (0x1a00201042, LocalDram, Snoop::Hit),
            (0x1a00101042, LocalDram, Snoop::None),
            (0x1a00501042, LocalDram, Snoop::Miss),
            (0x1e00120042, Io, Snoop::None),
            (0x1e00140042, Uncached, Snoop::None),
            // Sandy Bridge to Broadwell
            (0x2600208042, RemoteCache, Snoop::Hit),
            (0x2600808042, RemoteCache, Snoop::Hitm),
            (0x2600202042, RemoteDram, Snoop::Hit),
            (0x3a00502042, RemoteDram, Snoop::Miss),
            // Skylake and later
            (0x3a00100042, RemoteDram, Snoop::None),
            (0x7600000042, RemoteCache, Snoop::Forward),
            (0x3600800042, RemoteCache, Snoop::Hitm),
            (0x1c00200042, Pmem, Snoop::Hit),
            (0x3c00200042, Pmem, Snoop::Hit),
            // Crestmont
            (0x7a00000042, RemoteCache, Snoop::Forward),
            (0x3a00800042, RemoteCache, Snoop::Hitm),
            // Lion Cove and Panther Cove
            (0xa00100042, FillBuffer, Snoop::None),
            (0xc00100042, L4, Snoop::None),
            (0x600800882, PeerCache, Snoop::Hitm),
            (0xe00100042, L1, Snoop::None),
            (0x400800442, L2, Snoop::Hitm),
            (0x1c01a00100042, Io, Snoop::None),
            // A store that missed L1
            (0x1e05080184, L1Miss, Snoop::Unknown),
        ];
        check(Vendor::Intel, &cases);
    }

    #[test]
    fn classifies_the_old_encoding() {
        let intel = [
            (0x68100242, FillBuffer, Snoop::None),
            (0x68201042, LocalDram, Snoop::Hit),
            (0x68808042, RemoteCache, Snoop::Hitm),
        ];
        check(Vendor::Intel, &intel);
        let amd = [
            (0x8842, L3OrPeer, Snoop::Unknown),
            (0x8042, PeerCache, Snoop::Unknown),
            (0x10042, RemoteCache, Snoop::Unknown),
            (0x51080242, FillBuffer, Snoop::Unknown),
            (0x49080142, L1, Snoop::Unknown),
            (0x49080442, L2, Snoop::Unknown),
            (0x51088842, L3OrPeer, Snoop::Unknown),
        ];
        check(Vendor::Amd, &amd);
    }

    #[test]
    fn classifies_what_the_ibs_driver_emits() {
        let cases = [
            (0x81600008842, L3OrPeer, Snoop::Unknown),
            (0x600000842, L3, Snoop::Unknown),
            (0x83600008042, PeerCache, Snoop::Unknown),
            (0x103600010042, RemoteCache, Snoop::Unknown),
            (0x1a00001042, LocalDram, Snoop::Unknown),
            (0x103a00002042, RemoteDram, Snoop::Unknown),
            (0x1c00000002, Pmem, Snoop::Unknown),
            (0x1200000002, Cxl, Snoop::Unknown),
            // Published from real machines
            (0x229080142, L1, Snoop::Unknown),
            (0x229080144, L1, Snoop::Unknown),
            (0x629800842, L3, Snoop::Hitm),
            (0x1a49081042, LocalDram, Snoop::Unknown),
            (0x1e29080024, Unknown, Snoop::Unknown),
            (0x83649808042, PeerCache, Snoop::Hitm),
        ];
        check(Vendor::Amd, &cases);
        let ops = [0x229080142, 0x229080144, 0x1e05080021].map(|value| DataSrc(value).op());
        assert_eq!(ops, [Some(Op::Load), Some(Op::Store), None]);
    }

    /// `perf c2c` made 320 remote DRAM loads of these, and lost the one without a snoop result.
    #[test]
    fn remote_loads_count_once() {
        let loads = [
            (0x200100142, 171),
            (0x1800100242, 85),
            (0x400100442, 16),
            (0x600100842, 86),
            (0x1a00201042, 86),
            (0x600080082, 18),
            (0x3a00100042, 209),
            (0x3600800042, 110),
            (0x3600080042, 1),
        ];
        let mut counts = BTreeMap::new();
        for (value, count) in loads {
            *counts.entry(DataSrc(value).level(Vendor::Intel)).or_insert(0) += count;
        }
        let expected = [
            (L1, 171),
            (FillBuffer, 85),
            (L2, 16),
            (L3, 86),
            (RemoteCache, 111),
            (LocalDram, 86),
            (RemoteDram, 209),
            (Unknown, 18),
        ];
        assert_eq!(counts, expected.into());
    }

    #[test]
    fn any_value_has_one_level_whatever_its_unrelated_bits() {
        // Op, lock, TLB, block reason and the reserved bits.
        const UNRELATED: u64 = 0x1f | 0x1ff << 24 | 0x7 << 40 | u64::MAX << 51;
        let mut random = fastrand::Rng::with_seed(1);
        let mut seen = [false; Level::COUNT];
        for _ in 0..200_000 {
            // Few set bits reach the later rules.
            let value = (0..random.u8(1..5)).fold(u64::MAX, |bits, _| bits & random.u64(..));
            let vendor = Vendor::ALL[random.usize(..Vendor::COUNT)];
            let level = DataSrc(value).level(vendor);
            assert_eq!(DataSrc(value ^ random.u64(..) & UNRELATED).level(vendor), level);
            seen[level as usize] = true;
        }
        assert_eq!(seen, [true; Level::COUNT]);
    }
}
