//! The records of a recording as they are stored, in order.

use std::fs::File;
use std::io::{self, Read, Take};

use super::FileError;
use super::buffer::Buffer;

pub struct Stream {
    input: Take<File>,
    buffer: Buffer,
    /// The offset in the recording up to which `input` has been read.
    read_to: u64,
}

impl Stream {
    /// `input` stands at the first record, which is at `offset` in the recording.
    pub fn new(input: Take<File>, offset: u64) -> Self {
        Self { input, buffer: Buffer::new(), read_to: offset }
    }

    /// The offset of the next record.
    pub fn position(&self) -> u64 {
        self.read_to - self.buffer.len() as u64
    }

    /// The type and the bytes of the next record; `None` if [`Stream::refill`] is due.
    #[inline]
    pub fn peek(&self) -> Result<Option<(u32, &[u8])>, FileError> {
        self.buffer.peek().map_err(|fault| fault.at(self.position()))
    }

    /// Reads on, and returns false at the end of the records.
    pub fn refill(&mut self) -> Result<bool, FileError> {
        match self.read()? {
            0 if self.buffer.len() > 0 => Err(self.cut_short("last record")),
            length => Ok(length > 0),
        }
    }

    /// Passes over a record and any payload that follows it.
    #[inline]
    pub fn skip(&mut self, length: u64) -> Result<(), FileError> {
        self.take(length, |_| {})
    }

    /// Passes the next bytes, in pieces.
    #[inline]
    pub fn take(&mut self, mut length: u64, mut each: impl FnMut(&[u8])) -> Result<(), FileError> {
        loop {
            let piece = self.buffer.consume(length);
            length -= piece.len() as u64;
            each(piece);
            if length == 0 {
                return Ok(());
            }
            if self.read()? == 0 {
                return Err(self.cut_short("trace data"));
            }
        }
    }

    fn read(&mut self) -> io::Result<usize> {
        let length = self.buffer.refill(|room| {
            loop {
                match self.input.read(room) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    result => return result,
                }
            }
        })?;
        self.read_to += length as u64;
        Ok(length)
    }

    fn cut_short(&self, part: &'static str) -> FileError {
        // If the data section is all there, the file is whole and a size in it is wrong.
        if self.input.limit() == 0 {
            super::Fault::Size(part).at(self.position())
        } else {
            FileError::Truncated { end: self.read_to, part }
        }
    }
}
