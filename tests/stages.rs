//! A stage imports only from those above it, and `unsafe` stays in one file.

use std::fs;
use std::path::{Path, PathBuf};

const STAGES: [&str; 9] =
    ["model", "host", "perf", "catalog", "plan", "collect", "measure", "export", "cli"];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}

#[test]
fn no_stage_imports_from_a_later_one() {
    for (position, stage) in STAGES.iter().enumerate() {
        for (path, text) in sources(&Path::new("src").join(stage)) {
            assert!(!text.contains("crate::{"), "{path:?} hides its imports from this test");
            for later in &STAGES[position + 1..] {
                for way in ["crate", "super::super"] {
                    let import = format!("{way}::{later}::");
                    assert!(!text.contains(&import), "{path:?} imports from {later}");
                }
            }
        }
    }
}

#[test]
fn one_file_allows_unsafe_code() {
    let mut sources = sources(Path::new("src"));
    sources.retain(|(_, text)| text.contains("unsafe_code"));
    let paths: Vec<_> = sources.into_iter().map(|(path, _)| path).collect();
    assert_eq!(paths, [Path::new("src/perf/sys.rs")]);
}
