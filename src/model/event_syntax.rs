//! Events in the syntax of `perf stat -e`. What the names mean depends on the host.

use std::fmt;
use std::str::FromStr;

/// What stood between braces, or one event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventGroup {
    pub members: Vec<EventSpec>,
    /// It may be split if it does not fit the counters.
    pub is_weak: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventSpec {
    /// Its `name=`, or else as it was typed.
    pub label: String,
    pub source: EventSource,
    pub exclude: Exclude,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventSource {
    /// `head` or `head/terms/`, where the head names an event or a PMU.
    Named {
        head: String,
        terms: Vec<String>,
    },
    Tracepoint {
        system: String,
        name: String,
    },
}

/// The times in which an event does not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exclude {
    pub user: bool,
    pub kernel: bool,
    pub hv: bool,
    pub idle: bool,
    pub host: bool,
    pub guest: bool,
}

/// The value of one `--event`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventList(pub Vec<EventGroup>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EventSyntaxError {
    #[error(
        "a {0} is not closed; write events like cycles:u, cpu/event=0xc0/ or {{cycles,r00c0}}:W"
    )]
    Unclosed(char),
    #[error("{0:?} is no event; write events like cycles:u, cpu/event=0xc0/ or {{cycles,r00c0}}:W")]
    Malformed(String),
    #[error("{0:?} is no list of modifiers; there are u, k, h, I, G, H and W")]
    Modifier(String),
    #[error("the modifier {0} is for sampling, and these events are counted; leave it out")]
    Sampling(char),
    #[error("the modifier {0} would take counters from other users; leave it out")]
    Selfish(char),
    #[error("{0:?} has a wildcard; name each tracepoint")]
    Wildcard(String),
}

/// All that perf knows, so that `cycles:pp` is not taken for a tracepoint.
const MODIFIERS: &str = "ukhIGHWpPSRbDe";
/// perf's lists print these. They say how to sample or to print, and not what to count.
const IGNORED_TERMS: [&str; 4] = ["period", "freq", "percore", "metric-id"];

impl FromStr for EventList {
    type Err = EventSyntaxError;

    fn from_str(text: &str) -> Result<Self, EventSyntaxError> {
        split(text, true)?.into_iter().map(group).collect::<Result<_, _>>().map(Self)
    }
}

/// Splits at the commas outside quotes, and also outside braces and slashes if `is_list`.
fn split(text: &str, is_list: bool) -> Result<Vec<&str>, EventSyntaxError> {
    let (mut parts, mut start, mut open) = (Vec::new(), 0, Vec::new());
    for (at, c) in text.char_indices() {
        match (c, open.last()) {
            ('\'', Some('\'')) | ('/', Some('/')) | ('}', Some('{')) => _ = open.pop(),
            (_, Some('\'')) => {}
            ('\'', _) => open.push(c),
            ('/' | '{', _) if is_list => open.push(c),
            (',', None) => parts.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    parts.push(&text[start..]);
    let parts = parts.into_iter().map(str::trim).filter(|part| !part.is_empty());
    open.pop().map_or(Ok(parts.collect()), |c| Err(EventSyntaxError::Unclosed(c)))
}

fn group(text: &str) -> Result<EventGroup, EventSyntaxError> {
    let malformed = || EventSyntaxError::Malformed(text.into());
    // perf lets a group have a name, which nothing here shows.
    let braced = text.split_once('{').filter(|(name, _)| name.is_empty() || is_word(name));
    let (members, modifiers) = match braced {
        Some((_, rest)) => {
            let (members, tail) = rest.rsplit_once('}').ok_or_else(malformed)?;
            let modifiers = tail.trim().strip_prefix(':').or(tail.is_empty().then_some(""));
            (split(members, true)?, modifiers.ok_or_else(malformed)?)
        }
        None => (vec![text], ""),
    };
    let members: Vec<_> =
        members.iter().map(|text| member(text, modifiers)).collect::<Result<_, _>>()?;
    let is_weak = members.first().ok_or_else(malformed)?.1;
    Ok(EventGroup { members: members.into_iter().map(|(spec, _)| spec).collect(), is_weak })
}

/// Also returns whether it is weak.
fn member(text: &str, of_group: &str) -> Result<(EventSpec, bool), EventSyntaxError> {
    let malformed = || EventSyntaxError::Malformed(text.into());
    let (head, terms, tail) = match text.split_once('/') {
        Some((head, rest)) => {
            let (terms, tail) = rest.rsplit_once('/').ok_or_else(malformed)?;
            (head.trim(), split(terms, false)?, tail.strip_prefix(':').unwrap_or(tail))
        }
        None => (text, Vec::new(), ""),
    };
    let is_modifiers = |word: &str| word.chars().all(|c| MODIFIERS.contains(c));
    let (words, own) = match head.split(':').collect::<Vec<_>>()[..] {
        [name, own] if is_modifiers(own) && tail.is_empty() => (vec![name], own),
        [system, name, own] if tail.is_empty() => (vec![system, name], own),
        ref words => (words.to_vec(), tail),
    };
    let (exclude, is_weak) = modifiers(&format!("{own}{of_group}"))?;

    // The group's modifiers tell its members from the same events outside it.
    let suffix = of_group.replace('W', "");
    let colon = if own.is_empty() && !suffix.is_empty() && !text.ends_with('/') { ":" } else { "" };
    let (mut label, mut kept) = (format!("{text}{colon}{suffix}"), Vec::new());
    for term in terms {
        match term.split_once('=').map(|(key, value)| (key.trim(), value.trim().trim_matches('\'')))
        {
            Some(("name", "")) => return Err(malformed()),
            Some(("name", name)) => label = name.into(),
            Some((key, _)) if IGNORED_TERMS.contains(&key) => {}
            _ => kept.push(term.to_owned()),
        }
    }
    let source = match words[..] {
        [head] if is_word(&head.replace('*', "")) => {
            EventSource::Named { head: head.into(), terms: kept }
        }
        [_, _] if head.contains(['*', '?']) => return Err(EventSyntaxError::Wildcard(text.into())),
        [system, name] if is_word(system) && is_word(name) && kept.is_empty() => {
            EventSource::Tracepoint { system: system.into(), name: name.into() }
        }
        _ => return Err(malformed()),
    };
    Ok((EventSpec { label, source, exclude }, is_weak))
}

/// Words become parts of paths, so none is made of dots alone.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.+".contains(c))
}

fn modifiers(letters: &str) -> Result<(Exclude, bool), EventSyntaxError> {
    for letter in letters.chars() {
        match letter {
            'p' | 'P' | 'S' | 'R' => return Err(EventSyntaxError::Sampling(letter)),
            'D' | 'e' => return Err(EventSyntaxError::Selfish(letter)),
            'u' | 'k' | 'h' | 'I' | 'G' | 'H' | 'W' => {}
            _ => return Err(EventSyntaxError::Modifier(letters.into())),
        }
    }
    // Naming one of a kind leaves out the others of that kind.
    let lacks = |letter, kind: &[char]| letters.contains(kind) && !letters.contains(letter);
    let [user, kernel, hv] = ['u', 'k', 'h'].map(|letter| lacks(letter, &['u', 'k', 'h']));
    let [host, guest] = ['H', 'G'].map(|letter| lacks(letter, &['H', 'G']));
    let idle = letters.contains('I');
    Ok((Exclude { user, kernel, hv, idle, host, guest }, letters.contains('W')))
}

impl fmt::Display for Exclude {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, kernel, hv, idle, host, guest } = *self;
        let names = "user kernel hv idle host guest".split(' ');
        let set = names.zip([user, kernel, hv, idle, host, guest]).filter(|(_, is_set)| *is_set);
        let set: Vec<_> = set.map(|(name, _)| name).collect();
        f.write_str(&if set.is_empty() { "none".into() } else { set.join(",") })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each group's labels and what they exclude, with `~` before a weak one.
    fn outline(text: &str) -> Result<String, EventSyntaxError> {
        let group = |group: &EventGroup| {
            let members = group.members.iter().map(|m| format!("{} [{}]", m.label, m.exclude));
            format!(
                "{}{}",
                if group.is_weak { "~" } else { "" },
                members.collect::<Vec<_>>().join(" + ")
            )
        };
        Ok(text.parse::<EventList>()?.0.iter().map(group).collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn lists_groups_names_and_modifiers() {
        for (text, expected) in [
            ("", ""),
            (" cycles , r1a8:uk,", "cycles [none]; r1a8:uk [hv]"),
            ("cpu/event=1,umask=2/k,cs:G", "cpu/event=1,umask=2/k [user,hv]; cs:G [host]"),
            ("cpu/event=1,name='a,b/c'/,cs/name=x/", "a,b/c [none]; x [none]"),
            ("{slots,cpu/a=1,b/}:W,cs", "~slots [none] + cpu/a=1,b/ [none]; cs [none]"),
            ("{cycles,cs:k}:uW", "~cycles:u [kernel,hv] + cs:ku [hv]"),
            ("sched:sched_switch,a:b:I", "sched:sched_switch [none]; a:b:I [idle]"),
        ] {
            assert_eq!(outline(text).unwrap(), expected);
        }
    }

    #[test]
    fn each_fault_has_its_own_message() {
        use EventSyntaxError::*;
        for (text, expected) in [
            ("{cycles,cs", Unclosed('{')),
            ("cpu/event=1", Unclosed('/')),
            ("cycles:pp", Sampling('p')),
            ("{cycles,cs}:D", Selfish('D')),
            ("cpu/event=1/x", Modifier("x".into())),
            ("sched:*", Wildcard("sched:*".into())),
            ("..:..", Malformed("..:..".into())),
            ("{}", Malformed("{}".into())),
            ("cycles instructions", Malformed("cycles instructions".into())),
        ] {
            assert_eq!(outline(text), Err(expected));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..<_>::default() })]

        #[test]
        fn whatever_is_accepted_has_members_with_labels(text in "[{}/,:='*ucWé. ]{0,12}") {
            for group in text.parse::<EventList>().unwrap_or_default().0 {
                prop_assert!(!group.members.is_empty());
                prop_assert!(group.members.iter().all(|member| !member.label.is_empty()));
            }
        }
    }
}
