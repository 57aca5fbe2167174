//! Keeps the tables of docs/metrics.md equal to the definitions. `UPDATE_DOCS=1` rewrites them.

use std::{env, fs};

use uarch_exporter::model::{Level, Metric, Reason, Scope, Snoop};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/metrics.md");

fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    format!("| {} |\n{}|\n{rows}", heads.join(" | "), "|---".repeat(N))
}

fn code<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// The name, the type, the labels and the help.
fn described(metric: Metric) -> [String; 4] {
    let definition = metric.definition();
    let kind = format!("{:?}", definition.kind).to_lowercase();
    [code([definition.name]), kind, code(definition.labels.iter().copied()), definition.help.into()]
}

fn measures() -> String {
    let rows = Metric::measures().map(|metric| {
        let [name, kind, labels, help] = described(metric);
        let lacking = Scope::ALL.iter().filter(|&&scope| !metric.is_default_in(scope));
        let scopes = match code(lacking.map(|scope| scope.name())) {
            _ if !metric.exists_in(Scope::Host) => "only `cgroup`".into(),
            lacking if lacking.is_empty() => "all".into(),
            lacking => format!("all but {lacking}"),
        };
        [name, kind, labels, code(metric.collector().map(|c| c.name())), scopes, help]
    });
    table(["Measure", "Type", "Own labels", "Collector", "Default scopes", "Meaning"], rows)
}

fn health() -> String {
    let health = Metric::ALL.iter().copied().skip(Metric::measures().count());
    table(["Metric", "Type", "Labels", "Meaning"], health.map(described))
}

fn reasons() -> String {
    let row =
        |reason: &Reason| [code([reason.name()]), reason.meaning().into(), reason.remedy().into()];
    table(["`reason`", "Meaning", "Remedy"], Reason::ALL.iter().map(row))
}

#[test]
fn the_generated_tables_are_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let mut current = page.clone();
    for (name, table) in [("measures", measures()), ("health", health()), ("reasons", reasons())] {
        let opening = format!("<!-- generated: {name} -->\n");
        let start = current.find(&opening).unwrap() + opening.len();
        let length = current[start..].find("<!-- end -->").unwrap();
        current.replace_range(start..start + length, &table);
    }
    if page != current {
        let remedy = "docs/metrics.md is out of date; run UPDATE_DOCS=1 cargo test --test program";
        assert!(env::var_os("UPDATE_DOCS").is_some(), "{remedy}");
        fs::write(PAGE, current).unwrap();
    }
}

#[test]
fn every_scope_level_and_snoop_is_explained() {
    let page = fs::read_to_string(PAGE).unwrap();
    let scopes = Scope::ALL.iter().map(|scope| scope.name());
    let levels = Level::ALL.iter().map(|level| level.name());
    for name in scopes.chain(levels).chain(Snoop::ALL.iter().map(|snoop| snoop.name())) {
        assert!(page.contains(&format!("\n| `{name}` |")), "docs/metrics.md has no row for {name}");
    }
}
