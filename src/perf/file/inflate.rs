//! The records inside the compressed records of `perf record -z`.

use zstd::stream::raw::{Decoder, Operation};

use super::Fault;
use super::buffer::Buffer;

/// Dumps of an unchanging stack, the most that real data shrinks, stay below this ratio.
const MAX_RATIO: u64 = 2048;
/// What may come out whatever the ratio.
const FREE_BYTES: u64 = 16 << 20;

/// All chunks of a recording form one zstd stream, and a record may span several of them.
pub struct Inflater {
    decoder: Decoder<'static>,
    buffer: Buffer,
    allowance: u64,
}

impl Inflater {
    pub fn new() -> Result<Self, Fault> {
        let decoder = Decoder::new().map_err(Fault::Zstd)?;
        Ok(Self { decoder, buffer: Buffer::new(), allowance: FREE_BYTES })
    }

    /// Passes the type and the bytes of each record that `chunk` completes.
    pub fn feed(
        &mut self,
        mut chunk: &[u8],
        mut each: impl FnMut(u32, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        loop {
            let produced = self.buffer.refill(|room| {
                let status = self.decoder.run_on_buffers(chunk, room).map_err(Fault::Zstd)?;
                chunk = &chunk[status.bytes_read..];
                let earned = self.allowance.saturating_add(status.bytes_read as u64 * MAX_RATIO);
                self.allowance =
                    earned.checked_sub(status.bytes_written as u64).ok_or(Fault::Bomb)?;
                Ok(status.bytes_written)
            })?;
            if produced == 0 && chunk.is_empty() {
                return Ok(());
            }
            while let Some((kind, record)) = self.buffer.peek()? {
                each(kind, record)?;
                self.buffer.consume(record.len() as u64);
            }
        }
    }

    pub fn is_inside_a_record(&self) -> bool {
        self.buffer.len() > 0
    }
}
