use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// The most CPUs that Linux can be built for.
pub const MAX_CPUS: u32 = 8192;

/// CPU numbers, written as the kernel lists them: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuSet(BTreeSet<u32>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{part:?} is not a CPU number or a rising range below {MAX_CPUS}; write a list like 0-3,8")]
pub struct CpuListError {
    part: String,
}

impl CpuSet {
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl FromStr for CpuSet {
    type Err = CpuListError;

    fn from_str(list: &str) -> Result<Self, CpuListError> {
        let mut ranges = Vec::new();
        for part in list.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
                (Ok(first), Ok(last)) if first <= last && last < MAX_CPUS => {
                    ranges.push((first, last));
                }
                _ => return Err(CpuListError { part: part.to_owned() }),
            }
        }
        // Skipping overlaps keeps a list of many wide ranges cheap.
        ranges.sort_unstable();
        let mut next = 0;
        Ok(ranges
            .into_iter()
            .flat_map(|(first, last)| {
                let fresh = first.max(next)..=last;
                next = next.max(last + 1);
                fresh
            })
            .collect())
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<u32> = self.iter().collect();
        for (index, run) in cpus.chunk_by(|a, b| a + 1 == *b).enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match run {
                [first, .., last] => write!(f, "{first}-{last}")?,
                _ => write!(f, "{}", run[0])?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_kernel_lists() {
        let set: CpuSet = "8, 0-3,2-4,10-11\n".parse().unwrap();
        assert_eq!(set.iter().collect::<Vec<_>>(), [0, 1, 2, 3, 4, 8, 10, 11]);
        assert_eq!(set.to_string(), "0-4,8,10-11");
        assert!("\n".parse::<CpuSet>().unwrap().is_empty());
    }

    #[test]
    fn names_the_bad_part() {
        for bad in ["3-1", "x", "-1", "0-4294967295", "1-2-3"] {
            let error = format!("0,{bad}").parse::<CpuSet>().unwrap_err();
            assert_eq!(error.part, bad);
        }
    }
}
