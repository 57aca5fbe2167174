//! Readers for the values of flags. clap puts the flag and the value before each message.

use std::str::FromStr;
use std::time::Duration;

use humantime::format_duration;

use crate::export::{AddressError, ListenAddress};
use crate::model::{CpuListError, CpuSet, Metric, Scope};

const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_CGROUPS: usize = 50_000;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("{0}; write a duration like 500ms, 10s or 2m")]
    Duration(#[from] humantime::DurationError),
    #[error("must be from {} to 24h", format_duration(*shortest))]
    DurationRange { shortest: Duration },
    #[error("must be a share above 0 and at most 1, such as 0.005 for 0.5 %")]
    Share,
    #[error("must be a cache level from 1 to 4")]
    CacheLevel,
    #[error("must be a whole number of cycles, at most 65535")]
    Cycles,
    #[error(transparent)]
    CpuList(#[from] CpuListError),
    #[error("names no CPU; write a list like 0-3,8")]
    NoCpu,
    #[error("the scopes are {}", names(Scope::ALL.iter().map(|scope| scope.name())))]
    Scope,
    #[error("write SCOPE=MEASURE or SCOPE=all, such as core=demand_fills_total")]
    Widening,
    #[error("the measures are all, {}", names(Metric::measures().map(|m| m.definition().name)))]
    Measure,
    #[error("the scope {0} cannot carry that measure")]
    NotInScope(Scope),
    #[error(
        "is empty; give a pod's UID, NAMESPACE/POD or a part of a path, or leave it out to export all"
    )]
    EmptyPattern,
    #[error("must be a whole number from 1 to {MOST_CGROUPS}")]
    CgroupCount,
}

fn names(names: impl Iterator<Item = &'static str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

pub fn duration_from(
    shortest_millis: u64,
) -> impl Fn(&str) -> Result<Duration, ValueError> + Clone {
    let shortest = Duration::from_millis(shortest_millis);
    move |text| {
        let duration = Some(humantime::parse_duration(text.trim())?);
        let in_range = duration.filter(|duration| (shortest..=LONGEST).contains(duration));
        in_range.ok_or(ValueError::DurationRange { shortest })
    }
}

pub fn share(text: &str) -> Result<f64, ValueError> {
    text.trim().parse().ok().filter(|&share| share > 0.0 && share <= 1.0).ok_or(ValueError::Share)
}

/// Also takes `L3`, as `perf stat --per-cache` does.
pub fn cache_level(text: &str) -> Result<u8, ValueError> {
    let text = text.trim();
    let level = text.strip_prefix(['L', 'l']).unwrap_or(text).parse().ok();
    level.filter(|level| (1..=4).contains(level)).ok_or(ValueError::CacheLevel)
}

pub fn cycles(text: &str) -> Result<u16, ValueError> {
    text.trim().parse().map_err(|_| ValueError::Cycles)
}

pub fn cpus(text: &str) -> Result<CpuSet, ValueError> {
    Some(text.parse::<CpuSet>()?).filter(|cpus| !cpus.is_empty()).ok_or(ValueError::NoCpu)
}

pub fn scope(text: &str) -> Result<Scope, ValueError> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| ValueError::Scope)
}

/// An address to listen on, or the empty value, which stands for none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener(pub Option<ListenAddress>);

impl FromStr for Listener {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        (!text.trim().is_empty()).then(|| text.parse()).transpose().map(Self)
    }
}

/// The measures that one `SCOPE=MEASURE` adds.
#[derive(Clone, Debug, Default)]
pub struct Widening(pub Vec<(Scope, Metric)>);

pub fn widening(text: &str) -> Result<Widening, ValueError> {
    if text.trim().is_empty() {
        return Ok(Widening::default());
    }
    let (scope_name, wanted) = text.split_once('=').ok_or(ValueError::Widening)?;
    let (scope, wanted) = (scope(scope_name)?, wanted.trim());
    let is_wanted = |metric: &Metric| {
        let name = metric.definition().name;
        ["all", name, name.trim_end_matches("_total")].contains(&wanted)
    };
    Metric::measures().find(is_wanted).ok_or(ValueError::Measure)?;
    let possible = Metric::measures().filter(|metric| is_wanted(metric) && metric.exists_in(scope));
    let added: Vec<_> = possible.map(|metric| (scope, metric)).collect();
    if added.is_empty() { Err(ValueError::NotInScope(scope)) } else { Ok(Widening(added)) }
}

/// An empty one, as from an unset variable, would export every neighbour.
pub fn pattern(text: &str) -> Result<String, ValueError> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or(ValueError::EmptyPattern)
}

pub fn cgroup_count(text: &str) -> Result<usize, ValueError> {
    text.trim()
        .parse()
        .ok()
        .filter(|count| (1..=MOST_CGROUPS).contains(count))
        .ok_or(ValueError::CgroupCount)
}
