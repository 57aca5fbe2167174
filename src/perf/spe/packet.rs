//! The packets of a trace: a header of one or two bytes, and a little-endian payload.

pub const LONGEST: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    Padding,
    /// Closes a record, with its timestamp if it has one.
    End(Option<u64>),
    Address {
        index: u8,
        value: u64,
    },
    Counter {
        index: u8,
        value: u64,
    },
    Context(u64),
    Kind {
        class: u8,
        subclass: u64,
    },
    Events(u64),
    Source(u64),
    Invalid,
}

impl Packet {
    /// The first packet and what follows it; `None` if the bytes end inside it.
    #[inline(always)]
    pub fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (&header, rest) = bytes.split_first()?;
        match header {
            0x00 => Some((Self::Padding, rest)),
            0x01 => Some((Self::End(None), rest)),
            0x71 => with_payload(header, rest, |time| Self::End(Some(time))),
            0x42 | 0x52 | 0x62 | 0x72 => with_payload(header, rest, Self::Events),
            0x43 | 0x53 | 0x63 | 0x73 => with_payload(header, rest, Self::Source),
            0x48..=0x4b => {
                with_payload(header, rest, |subclass| Self::Kind { class: header & 3, subclass })
            }
            0x64..=0x67 => with_payload(header, rest, Self::Context),
            // The first byte of a long header holds two more bits of the index.
            0x20..=0x23 => match rest.split_first()? {
                (0x00, rest) => Some((Self::Padding, rest)),
                (&second, rest) => Self::indexed(header & 3, second, rest),
            },
            _ => Self::indexed(0, header, rest),
        }
    }

    #[inline(always)]
    fn indexed(high_bits: u8, header: u8, rest: &[u8]) -> Option<(Self, &[u8])> {
        let index = high_bits << 3 | header & 7;
        match header {
            0xb0..=0xb7 => with_payload(header, rest, |value| Self::Address { index, value }),
            0x98..=0x9f => with_payload(header, rest, |value| Self::Counter { index, value }),
            _ => Some((Self::Invalid, rest)),
        }
    }
}

#[inline(always)]
fn with_payload(
    header: u8,
    rest: &[u8],
    packet: impl FnOnce(u64) -> Packet,
) -> Option<(Packet, &[u8])> {
    let length = 1 << (header >> 4 & 3);
    let (payload, later) = rest.split_at_checked(length)?;
    let value = match rest.first_chunk() {
        Some(&word) => u64::from_le_bytes(word) & u64::MAX >> (64 - 8 * length),
        None => payload.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    };
    Some((packet(value), later))
}
