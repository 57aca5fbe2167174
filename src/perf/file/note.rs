//! What a recording tells besides its samples.

use super::buffer::RECORD_HEADER;
use super::fields::Fields;
use crate::perf::abi;

const FINISHED_ROUND: u32 = 68;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note<'a> {
    /// A thread took this name.
    Named { tid: u32, name: &'a [u8] },
    /// A thread began, with the name of the one that made it.
    Forked { tid: u32, parent: u32 },
    /// perf has emptied each ring once. Later samples are younger than all of the round before.
    RoundEnded,
    /// So many bytes have been read.
    Progress(u64),
}

impl<'a> Note<'a> {
    #[inline]
    pub(super) fn of(kind: u32, record: &'a [u8]) -> Option<Self> {
        // Both begin with the ids of processes, and go on with those of threads.
        let after = |ids: usize| Fields::at(record, RECORD_HEADER + 4 * ids);
        match kind {
            abi::PERF_RECORD_COMM => Some(Self::Named {
                tid: after(1).u32()?,
                name: after(2).0.split(|&byte| byte == 0).next()?,
            }),
            abi::PERF_RECORD_FORK => {
                Some(Self::Forked { tid: after(2).u32()?, parent: after(3).u32()? })
            }
            FINISHED_ROUND => Some(Self::RoundEnded),
            _ => None,
        }
    }
}
