//! Cuts the bytes of a sample ring into records.

const HEADER: usize = 8;

/// Passes each record of `first` followed by `second`. The one record that may span both is
/// joined in `scratch`. Stops at a size that cannot be right.
pub fn each_record(
    first: &[u8],
    second: &[u8],
    scratch: &mut Vec<u8>,
    mut each: impl FnMut(&[u8]),
) {
    let cut = whole_records(first, &mut each);
    // Records are multiples of 8 bytes, so the wrap never cuts a header.
    let rest = match size_of_first(cut) {
        None if cut.is_empty() => second,
        None => return,
        Some(size) => {
            let Some((end, rest)) = second.split_at_checked(size - cut.len()) else { return };
            scratch.clear();
            scratch.extend_from_slice(cut);
            scratch.extend_from_slice(end);
            each(scratch);
            rest
        }
    };
    whole_records(rest, &mut each);
}

/// Returns what is left after the last whole record.
#[inline]
fn whole_records<'a>(mut bytes: &'a [u8], each: &mut impl FnMut(&[u8])) -> &'a [u8] {
    while let Some((record, rest)) = size_of_first(bytes).and_then(|n| bytes.split_at_checked(n)) {
        each(record);
        bytes = rest;
    }
    bytes
}

#[inline]
fn size_of_first(bytes: &[u8]) -> Option<usize> {
    let header = bytes.first_chunk::<HEADER>()?;
    Some(usize::from(u16::from_ne_bytes([header[6], header[7]]))).filter(|&size| size >= HEADER)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(fill: u8, size: u16) -> Vec<u8> {
        let mut bytes = vec![fill; size.into()];
        bytes[6..8].copy_from_slice(&size.to_ne_bytes());
        bytes
    }

    fn cut(first: &[u8], second: &[u8]) -> Vec<Vec<u8>> {
        let mut found = Vec::new();
        each_record(first, second, &mut Vec::new(), |record| found.push(record.to_vec()));
        found
    }

    #[test]
    fn the_wrap_may_fall_anywhere() {
        let records = [record(1, 24), record(2, 8), record(3, 40)];
        let bytes = records.concat();
        for wrap in (0..=bytes.len()).step_by(8) {
            assert_eq!(cut(&bytes[..wrap], &bytes[wrap..]), records, "wrap at {wrap}");
        }
    }

    #[test]
    fn an_impossible_size_ends_the_walk() {
        let good = record(1, 16);
        assert_eq!(cut(&[good.clone(), vec![0; 16]].concat(), &good), [&good[..]]);
        assert!(cut(&record(1, 64)[..16], &good).is_empty());
    }
}
