//! The numbers of tracepoints, from tracefs.

use std::io;
use std::path::PathBuf;

use super::sysfs;
use crate::model::Paths;

const MOUNTS: [&str; 2] = ["kernel/tracing/events", "kernel/debug/tracing/events"];

pub struct Tracepoints(PathBuf);

impl Tracepoints {
    pub fn find(paths: &Paths) -> io::Result<Self> {
        let [usual, old] = MOUNTS.map(|mount| paths.sysfs.join(mount));
        let folder = if old.is_dir() && !usual.is_dir() { old } else { usual };
        folder.read_dir().map_err(|error| sysfs::naming(&folder, error))?;
        Ok(Self(folder))
    }

    pub fn id(&self, system: &str, name: &str) -> io::Result<Option<u64>> {
        sysfs::value(&self.0.join(system).join(name).join("id"))
    }

    /// Each as `system:name`.
    pub fn names(&self) -> Vec<String> {
        let list = |folder: &PathBuf| sysfs::names(folder).unwrap_or_default().into_iter();
        let of = |system: String| {
            list(&self.0.join(&system)).map(move |name| format!("{system}:{name}"))
        };
        list(&self.0).flat_map(of).collect()
    }
}
