//! Copies of real machines' sysfs, with `lscpu` as the oracle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use uarch_exporter::host::{Host, Layout, Vendor};
use uarch_exporter::model::{CoreType, CpuSet, Paths, Scope};

use crate::{corpus, corpus_files};

type Groups = BTreeSet<Vec<u32>>;

fn unpack(archive: &Path) -> (TempDir, Host) {
    let root = tempfile::tempdir().unwrap();
    let tar = Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(root.path()).status();
    assert!(tar.unwrap().success(), "cannot unpack {}", archive.display());
    let paths = Paths {
        sysfs: root.path().join("sys"),
        procfs: root.path().join("proc"),
        ..Paths::default()
    };
    (root, Host::read(&paths).unwrap())
}

fn groups<K: Ord>(keyed_cpus: impl Iterator<Item = (K, u32)>) -> Groups {
    let mut groups: BTreeMap<K, Vec<u32>> = BTreeMap::new();
    keyed_cpus.for_each(|(key, cpu)| groups.entry(key).or_default().push(cpu));
    groups.into_values().collect()
}

/// `lscpu` refuses a copy that lacks the lists of CPUs or `cpuinfo`.
fn complete_for_lscpu(root: &Path) {
    let cpus = root.join("sys/devices/system/cpu");
    let listed: CpuSet = (0..1024).filter(|id| cpus.join(format!("cpu{id}")).exists()).collect();
    let cpuinfo =
        listed.iter().map(|id| format!("processor\t: {id}\nvendor_id\t: x\n\n")).collect();
    fs::create_dir_all(root.join("proc")).unwrap();
    let lists =
        ["possible", "present", "online"].map(|name| (cpus.join(name), format!("{listed}\n")));
    for (path, text) in lists.into_iter().chain([(root.join("proc/cpuinfo"), cpuinfo)]) {
        if !path.exists() {
            fs::write(path, text).unwrap();
        }
    }
}

/// The online CPUs, grouped by each column of `lscpu --parse`.
fn lscpu(root: &Path) -> BTreeMap<String, Groups> {
    complete_for_lscpu(root);
    let mut command = Command::new("lscpu");
    let output =
        command.arg("--sysroot").arg(root).arg("--parse").env("LC_ALL", "C").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let (comments, rows): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| line.starts_with('#'));
    let columns = comments.last().unwrap().trim_start_matches("# ").split(',');
    let grouped_by = |column| {
        groups(rows.iter().map(|row| {
            let cells: Vec<&str> = row.split(',').collect();
            (cells[column], cells[0].parse().unwrap())
        }))
    };
    columns.enumerate().map(|(column, name)| (name.to_owned(), grouped_by(column))).collect()
}

#[test]
fn every_topology_groups_as_lscpu_groups_it() {
    for archive in corpus_files("sysfs", "") {
        let (root, host) = unpack(&archive);
        let expected = lscpu(root.path());
        for (column, scope, level) in [
            ("CPU", Scope::Cpu, None),
            ("Core", Scope::Core, None),
            ("Socket", Scope::Socket, None),
            ("Node", Scope::Numa, None),
            ("L2", Scope::Cache, Some(2)),
            ("L3", Scope::Cache, Some(3)),
        ] {
            let (cpus, mut layout) = (&host.topology.cpus, Layout::new(&host.topology, level));
            let case = format!("{column} of {}", archive.display());
            if level.is_some() && !expected.contains_key(column) {
                assert!(cpus.iter().all(|cpu| layout.cache(cpu).1 == -1), "{case}");
                continue;
            }
            let found = groups(cpus.iter().map(|cpu| (layout.subject(cpu, scope), cpu.id)));
            assert_eq!(found, expected[column], "{case}");
        }
    }
}

#[test]
fn a_hybrid_has_two_core_types() {
    let Some(archive) = corpus("sysfs/intel-hybrid-16cpu.tar.gz") else { return };
    let (root, host) = unpack(&archive);
    for (pmu, core_type) in
        [("cpu_core", CoreType::Performance), ("cpu_atom", CoreType::Efficiency)]
    {
        let cpus = host.topology.cpus.iter().filter(|cpu| cpu.core_type == Some(core_type));
        let listed = fs::read_to_string(root.path().join(format!("sys/devices/{pmu}/cpus")));
        assert_eq!(cpus.map(|cpu| cpu.id).collect::<CpuSet>().to_string(), listed.unwrap().trim());
    }
}

#[test]
fn models_and_isolated_cpus_are_read() {
    for (name, vendor, family, model, isolated) in [
        ("cascadelake-6230-2s-snc", Vendor::Intel, 6, 0x55, ""),
        ("ryzen-1600-2ccx", Vendor::Amd, 0x17, 1, ""),
        ("vm-neoverse-n1-1cpu", Vendor::Arm, 0x41, 0xd0c, ""),
        ("server-112cpu-8nodes", Vendor::Other, 0, 0, "4-7,60-63"),
    ] {
        let Some(archive) = corpus(&format!("sysfs/{name}.tar.gz")) else { return };
        let (_root, host) = unpack(&archive);
        assert_eq!(
            (host.model.vendor, host.model.family, host.model.model),
            (vendor, family, model)
        );
        assert_eq!(host.isolated.to_string(), isolated);
    }
}
