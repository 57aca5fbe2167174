//! Gathers the packets of a trace into operations.

use super::Operation;
use super::packet::{LONGEST, Packet};
use crate::model::Op;

const CLASS_LOAD_OR_STORE: u8 = 1;
/// The byte above holds a tag, or the exception level.
const ADDRESS_BITS: u64 = u64::MAX >> 8;

/// Takes a trace in pieces of any size, and allocates nothing.
#[derive(Default)]
pub struct Decoder {
    operation: Operation,
    has_begun: bool,
    has_kind: bool,
    is_damaged: bool,
    damaged_records: u64,
    /// The start of a packet that the last piece ended in.
    cut: [u8; LONGEST],
    cut_length: usize,
}

impl Decoder {
    /// Passes each operation that `bytes` complete.
    #[inline]
    pub fn feed(&mut self, mut bytes: &[u8], each: &mut impl FnMut(&Operation)) {
        while self.cut_length > 0 {
            let Some(&byte) = bytes.split_off_first() else { return };
            self.cut[self.cut_length] = byte;
            self.cut_length += 1;
            if let Some((packet, _)) = Packet::parse(&self.cut[..self.cut_length]) {
                self.cut_length = 0;
                self.take(packet, each);
            }
        }
        while let Some((packet, rest)) = Packet::parse(bytes) {
            self.take(packet, each);
            bytes = rest;
        }
        self.cut[..bytes.len()].copy_from_slice(bytes);
        self.cut_length = bytes.len();
    }

    /// Returns the number of records that were left out as damaged or cut short.
    pub fn finish(self) -> u64 {
        self.damaged_records + u64::from(self.has_begun || self.cut_length > 0)
    }

    #[inline(always)]
    fn take(&mut self, packet: Packet, each: &mut impl FnMut(&Operation)) {
        let operation = &mut self.operation;
        // A field that comes twice shows a record that runs on into the next.
        self.is_damaged |= match packet {
            Packet::Padding => return,
            Packet::End(timestamp) => return self.end(timestamp, each),
            Packet::Address { index: 0, value } => {
                operation.pc.replace(virtual_address(value)).is_some()
            }
            Packet::Address { index: 2, value } => {
                operation.address.replace(virtual_address(value)).is_some()
            }
            Packet::Address { index: 3, value } => {
                operation.physical_address.replace(value & ADDRESS_BITS).is_some()
            }
            Packet::Counter { index: 0, value } => {
                operation.latency.replace(value as u16).is_some()
            }
            Packet::Address { .. } | Packet::Counter { .. } => false,
            Packet::Events(events) => operation.events.replace(events).is_some(),
            Packet::Source(source) => operation.source.replace(source).is_some(),
            // A hypervisor's context may come beside the kernel's.
            Packet::Context(context) => {
                operation.context = Some(context as u32);
                false
            }
            Packet::Kind { class, subclass } => {
                let op = if subclass & 1 == 0 { Op::Load } else { Op::Store };
                operation.op = (class == CLASS_LOAD_OR_STORE).then_some(op);
                std::mem::replace(&mut self.has_kind, true)
            }
            Packet::Invalid => true,
        };
        self.has_begun = true;
    }

    #[inline]
    fn end(&mut self, timestamp: Option<u64>, each: &mut impl FnMut(&Operation)) {
        if self.has_kind && !self.is_damaged {
            self.operation.timestamp = timestamp;
            each(&self.operation);
        } else {
            self.damaged_records += u64::from(self.has_begun);
        }
        self.operation = Operation::default();
        (self.has_begun, self.has_kind, self.is_damaged) = (false, false, false);
    }
}

/// Bit 55 tells the kernel's half of the address space from the user's.
#[inline]
fn virtual_address(payload: u64) -> u64 {
    ((payload << 8).cast_signed() >> 8).cast_unsigned()
}
