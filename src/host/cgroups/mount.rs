use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::CgroupError;
use crate::host::sysfs;
use crate::model::Paths;

/// Where the hierarchy whose ids the samples carry is mounted.
#[derive(Debug, PartialEq, Eq)]
pub struct Mount {
    pub point: PathBuf,
    /// The path of the cgroup at `point`, as far as this cgroup namespace knows it.
    pub root: Vec<u8>,
    pub is_whole: bool,
    /// It is a v1 hierarchy, and systemd has another for its units.
    pub lacks_units: bool,
    has_v1_beside: bool,
}

/// The id of every hierarchy's root.
const ROOT_ID: u64 = 1;

impl Mount {
    pub fn find(paths: &Paths) -> Result<Self, CgroupError> {
        // Mounts and cgroup membership are those of this process, wherever procfs is said to be.
        let table = Path::new("/proc/self/mountinfo");
        let read = |path: &Path| sysfs::text(path).map(Option::unwrap_or_default);
        let membership = read(Path::new("/proc/self/cgroup"))?;
        let has_v1_beside =
            membership.lines().any(|line| !line.starts_with("0:") && !line.contains(":name="));
        let lacks_units = is_on_v1(&membership) && membership.contains(":name=systemd:");
        let mut mounts = candidates(&read(table)?, &membership);
        if let Some(given) = &paths.cgroupfs {
            let given = given.canonicalize().map_err(|error| sysfs::naming(given, error))?;
            // It may be the folder that holds the hierarchies of a mixed layout, or a subtree.
            mounts = mounts.into_iter().filter_map(|mount| narrowed(mount, &given)).collect();
        }
        let mounts = mounts.into_iter().filter_map(|(point, root)| {
            let is_whole = point.metadata().ok()?.ino() == ROOT_ID;
            // A root above this cgroup namespace reads as "/../..".
            let root = if is_whole || root.starts_with("/..") { "/".into() } else { root };
            Some(Self { point, root: root.into_bytes(), is_whole, lacks_units, has_v1_beside })
        });
        let widest = mounts.min_by_key(|mount| (!mount.is_whole, mount.root.len()));
        widest
            .ok_or_else(|| CgroupError::NotMounted(paths.cgroupfs.clone().unwrap_or(table.into())))
    }

    /// Cgroup v2 extends perf_event below its root only once some controller has been enabled there,
    /// or has moved to v1. Any init system or container runtime does so.
    pub fn is_dormant(&self) -> bool {
        let controllers = || sysfs::text(&self.point.join("cgroup.subtree_control"));
        self.is_whole
            && !self.has_v1_beside
            && matches!(controllers(), Ok(Some(text)) if text.is_empty())
    }
}

fn narrowed((point, root): (PathBuf, String), given: &Path) -> Option<(PathBuf, String)> {
    if point.starts_with(given) {
        return Some((point, root));
    }
    let below = given.strip_prefix(&point).ok()?;
    Some((given.into(), format!("{}/{}", root.trim_end_matches('/'), below.display())))
}

fn names_perf(controllers: &str) -> bool {
    controllers.split(',').any(|name| name == "perf_event")
}

fn is_on_v1(membership: &str) -> bool {
    membership.lines().any(|line| line.split(':').nth(1).is_some_and(names_perf))
}

/// The point and root of each fitting mount. perf_event belongs to cgroup v2, unless a v1
/// hierarchy has claimed it.
fn candidates(mountinfo: &str, membership: &str) -> Vec<(PathBuf, String)> {
    let is_v1 = is_on_v1(membership);
    let candidate = |line: &str| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let fits = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => !is_v1,
            ["cgroup", _, options] => names_perf(options),
            _ => false,
        };
        let mut fields = mount
            .split(' ')
            .skip(3)
            .map(|field| field.replace("\\040", " ").replace("\\134", "\\"));
        let (root, point) = (fields.next()?, fields.next()?);
        fits.then(|| (point.into(), root))
    };
    mountinfo.lines().filter_map(candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIXED: &str = "\
30 24 0:26 / /sys/fs/cgroup ro - tmpfs tmpfs ro,mode=755
31 30 0:27 /../.. /sys/fs/cgroup/unified rw shared:5 - cgroup2 cgroup2 rw,nsdelegate
32 30 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct";
    const PERF_V1: &str = "33 30 0:29 /docker/1 /my\\040cgroups rw - cgroup cgroup rw,perf_event";

    #[test]
    fn takes_the_hierarchy_that_holds_perf_event() {
        let unified = [("/sys/fs/cgroup/unified".into(), "/../..".into())];
        assert_eq!(candidates(MIXED, "2:cpu,cpuacct:/\n0::/"), unified);
        let v1 = "3:perf_event:/docker/1\n0::/";
        let both = format!("{MIXED}\n{PERF_V1}");
        assert_eq!(candidates(&both, v1), [("/my cgroups".into(), "/docker/1".into())]);
        assert_eq!(candidates(MIXED, v1), []);
    }

    #[test]
    fn a_given_folder_may_lie_above_or_below_the_mount() {
        let narrow = |given: &str| narrowed(("/host/cgroup".into(), "/".into()), given.as_ref());
        assert_eq!(narrow("/host"), Some(("/host/cgroup".into(), "/".into())));
        assert_eq!(narrow("/host/cgroup/a"), Some(("/host/cgroup/a".into(), "/a".into())));
        assert_eq!(narrow("/sys"), None);
    }
}
