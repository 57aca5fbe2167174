use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, fstat, openat, statat};

use crate::host::sysfs::naming;

/// Limits on what a tenant's own cgroups can cost. The walk goes no further.
const DEEPEST: usize = 12;
const MOST_CGROUPS: usize = 50_000;

/// The id and path of each cgroup under `point`, whose own path is `root`. An id is the number of
/// the folder's inode.
pub fn walk(point: &Path, root: &[u8]) -> io::Result<Vec<(u64, Vec<u8>)>> {
    let run = || {
        let folder = open(CWD, point)?;
        let mut found = vec![(fstat(&folder)?.st_ino, root.to_vec())];
        visit(folder, root.strip_suffix(b"/").unwrap_or(root), DEEPEST, &mut found)?;
        Ok(found)
    };
    run().map_err(|error| naming(point, error))
}

fn open(parent: impl std::os::fd::AsFd, name: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    Ok(openat(parent, name, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

fn visit(
    folder: OwnedFd,
    path: &[u8],
    depth: usize,
    found: &mut Vec<(u64, Vec<u8>)>,
) -> io::Result<()> {
    let mut entries = Dir::new(folder)?;
    // A cgroup that is removed meanwhile ends its listing with an error.
    while let Some(Ok(entry)) = entries.read() {
        let name = entry.file_name();
        if entry.file_type() != FileType::Directory || [c".", c".."].contains(&name) {
            continue;
        }
        if found.len() >= MOST_CGROUPS {
            break;
        }
        let path = [path, b"/", name.to_bytes()].concat();
        if depth > 1 && has_children(&entries, name) {
            match open(entries.fd()?, name) {
                Ok(child) => visit(child, &path, depth - 1, found)?,
                // Out of descriptors, the missing cgroups would be taken for removed.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        found.push((entry.ino(), path));
    }
    Ok(())
}

/// Most cgroups are leaves, and their link count spares listing their dozens of files.
fn has_children(parent: &Dir, name: &CStr) -> bool {
    let status = parent.fd().and_then(|parent| statat(parent, name, AtFlags::SYMLINK_NOFOLLOW));
    status.is_ok_and(|status| status.st_nlink != 2)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn finds_each_folder_by_its_inode() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("a/b")).unwrap();
        fs::write(root.path().join("a/cpu.stat"), "").unwrap();
        for (prefix, paths) in [("/", ["/", "/a", "/a/b"]), ("/x", ["/x", "/x/a", "/x/a/b"])] {
            let mut found = walk(root.path(), prefix.as_bytes()).unwrap();
            found.sort_by(|a, b| a.1.cmp(&b.1));
            let inodes =
                ["", "a", "a/b"].map(|name| root.path().join(name).metadata().unwrap().ino());
            assert_eq!(found, inodes.into_iter().zip(paths.map(Vec::from)).collect::<Vec<_>>());
        }
    }
}
