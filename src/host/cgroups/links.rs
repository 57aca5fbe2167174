use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

/// The names of the kubelet's log links, by container id. No link is followed, so no log is read.
#[derive(Default)]
pub struct Links(HashMap<String, Link>);

pub struct Link {
    pub namespace: String,
    pub pod: String,
    pub container: String,
}

/// Without the folder, pods keep their paths and get no names.
pub fn names(folder: &Path) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(folder).inspect_err(|error| {
        log::debug!("no pod names: cannot read {}: {error}", folder.display());
    });
    entries.into_iter().flatten().flatten().map(|entry| entry.file_name().into_vec()).collect()
}

impl Links {
    pub fn parse(names: &[Vec<u8>]) -> Self {
        Self(names.iter().filter_map(|name| parse(&super::text(name))).collect())
    }

    pub fn get(&self, container_id: &str) -> Option<&Link> {
        self.0.get(&container_id[..container_id.len().min(ID_PREFIX)])
    }
}

/// The kubelet cuts a link's name to 255 bytes, so ids are compared by their start.
const ID_PREFIX: usize = 12;

/// `POD_NAMESPACE_CONTAINER-ID.log`
fn parse(name: &str) -> Option<(String, Link)> {
    let (names, id) = name.strip_suffix(".log")?.rsplit_once('-')?;
    let mut names = names.splitn(3, '_').map(str::to_owned);
    let (pod, namespace, container) = (names.next()?, names.next()?, names.next()?);
    Some((id.get(..ID_PREFIX)?.to_owned(), Link { namespace, pod, container }))
}
