/// Turns the system counter, which stamps SPE's records, into the nanoseconds of other records.
/// The fields are the `time_*` of a ring's control page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub zero: u64,
    pub mult: u32,
    pub shift: u16,
    /// For a counter of under 64 bits: a recent value, and the mask of its bits.
    pub short: Option<(u64, u64)>,
}

impl Clock {
    #[inline]
    pub fn nanoseconds(&self, count: u64) -> u64 {
        let count = self
            .short
            .map_or(count, |(recent, mask)| recent.wrapping_add(count.wrapping_sub(recent) & mask));
        let scaled = (u128::from(count) * u128::from(self.mult)) >> self.shift.min(127);
        self.zero.wrapping_add(scaled as u64)
    }
}
