use crate::model::Subject;

/// Whether one of the patterns of `--cgroups.only` is found in an owner's path, or in its
/// `namespace/pod/container`. With no pattern, all are selected.
pub fn is_selected(patterns: &[String], owner: &Subject) -> bool {
    let mut values = owner.labels.iter().map(|(_, value)| value.as_str());
    patterns.is_empty() || {
        let texts =
            [values.next().unwrap_or_default().to_owned(), values.collect::<Vec<_>>().join("/")];
        patterns.iter().any(|pattern| texts.iter().any(|text| is_found(pattern, text)))
    }
}

/// A pattern matches whole words, and `*` is any text. `-` and `_` are alike, since systemd's
/// driver swaps them in a pod's UID.
fn is_found(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.replace('_', "-"), text.replace('_', "-"));
    let splits_word = |at: usize| {
        text[..at].ends_with(char::is_alphanumeric) && text[at..].starts_with(char::is_alphanumeric)
    };
    let last = pattern.matches('*').count();
    // The earliest place of each part leaves the most room for the rest.
    let place = |from: usize, (index, part): (usize, &str)| {
        (from..=text.len()).find_map(|start| {
            let end = start + part.len();
            (text.get(start..end)? == part
                && (index > 0 || !splits_word(start) || text[..start].ends_with("pod"))
                && (index < last || !splits_word(end)))
            .then_some(end)
        })
    };
    pattern.split('*').enumerate().try_fold(0, place).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_words() {
        let owner = Subject::new([
            ("cgroup", "/kubepods.slice/kubepods-pod0b7d1f3e_9c52.slice/crio-3f1c.scope"),
            ("namespace", "shop"),
            ("pod", "web2"),
            ("container", "app"),
        ]);
        let selects = |pattern: &str| is_selected(&["/other".into(), pattern.into()], &owner);
        for pattern in ["0b7d1f3e-9c52", "/kubepods.slice", "shop/web*", "shop/*/app", "*", "*eb*"]
        {
            assert!(selects(pattern), "{pattern}");
        }
        for pattern in ["0b7d1f3e-9c5", "b7d1f3e-9c52", "shop/web", "hop", "app*shop", "é"] {
            assert!(!selects(pattern), "{pattern}");
        }
    }
}
