//! Cuts a stream of bytes into records, in fixed memory.

use super::Fault;
use super::fields::Fields;

/// Twice the largest record, and small enough to stay in the L2 cache.
const CAPACITY: usize = 128 << 10;
pub const RECORD_HEADER: usize = 8;

pub struct Buffer {
    bytes: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Buffer {
    pub fn new() -> Self {
        Self { bytes: vec![0; CAPACITY].into(), start: 0, end: 0 }
    }

    /// The bytes that are waiting.
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    /// The type and the bytes of the next record, if all of it is here.
    #[inline]
    pub fn peek(&self) -> Result<Option<(u32, &[u8])>, Fault> {
        let waiting = &self.bytes[self.start..self.end];
        let mut header = Fields(waiting);
        let (Some(kind), _misc, Some(size)) = (header.u32(), header.u16(), header.u16()) else {
            return Ok(None);
        };
        if usize::from(size) < RECORD_HEADER {
            return Err(Fault::Size("record header"));
        }
        Ok(waiting.get(..size.into()).map(|record| (kind, record)))
    }

    /// Takes up to `length` bytes.
    #[inline]
    pub fn consume(&mut self, length: u64) -> &[u8] {
        let start = self.start;
        self.start += length.min(self.len() as u64) as usize;
        &self.bytes[start..self.start]
    }

    /// Lets `read` append bytes, and returns how many it did. Call it only when no whole record waits.
    pub fn refill<E>(
        &mut self,
        read: impl FnOnce(&mut [u8]) -> Result<usize, E>,
    ) -> Result<usize, E> {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.len());
        }
        let length = read(&mut self.bytes[self.end..])?;
        self.end += length;
        Ok(length)
    }
}
