/// What a cgroup's path says of it.
#[derive(Debug, PartialEq, Eq)]
pub struct Identity<'a> {
    /// The path of the container or unit that it folds into; else its own.
    pub path: &'a str,
    /// The UID of its pod, as the path spells it.
    pub pod: Option<&'a str>,
    /// 64 hex digits.
    pub container: Option<&'a str>,
}

/// A longer path folds into an ancestor, so that no name can bloat a scrape.
const LONGEST_PATH: usize = 512;

impl<'a> Identity<'a> {
    /// A pod's container wins over a container around it, as where Kubernetes runs in Docker. Then
    /// comes the outermost container, then the outermost systemd unit.
    pub fn of(path: &'a str) -> Self {
        let mut end = 0;
        let prefixes: Vec<(&str, &str)> = (path.split('/').skip(1))
            .map(|name| {
                end += 1 + name.len();
                (&path[..end], name)
            })
            .take_while(|(prefix, _)| prefix.len() <= LONGEST_PATH)
            .collect();

        let pod =
            prefixes.iter().enumerate().find_map(|(at, (_, name))| Some((at, pod_uid(name)?)));
        if let Some((at, uid)) = pod {
            // With containerd's colon form, one name holds both the pod and the container.
            let is_joined = container_id(prefixes[at].1).is_some();
            let (path, name) = prefixes[(at + usize::from(!is_joined)).min(prefixes.len() - 1)];
            return Self { path, pod: Some(uid), container: container_id(name) };
        }
        let container = prefixes.iter().find_map(|&(path, name)| Some((path, container_id(name)?)));
        if let Some((path, id)) = container {
            return Self { path, pod: None, container: Some(id) };
        }
        let is_unit = |name: &str| name.ends_with(".service") || name.ends_with(".scope");
        let owner = prefixes.iter().find(|(_, name)| is_unit(name)).or(prefixes.last());
        Self { path: owner.map_or("/", |(path, _)| path), pod: None, container: None }
    }
}

/// `podUID` with the cgroupfs driver; `kubepods-QOS-podUID.slice` with systemd's.
fn pod_uid(name: &str) -> Option<&str> {
    let slice = name.split_once(".slice").map_or(name, |(slice, _)| slice);
    let uid = slice.strip_prefix("pod").or_else(|| Some(slice.rsplit_once("-pod")?.1))?;
    // A static pod's UID is a hash, without separators.
    let digits = uid.bytes().filter(|byte| !b"-_".contains(byte));
    (digits.clone().count() == 32 && digits.into_iter().all(|d| d.is_ascii_hexdigit()))
        .then_some(uid)
}

fn container_id(name: &str) -> Option<&str> {
    let name = name.strip_suffix(".scope").unwrap_or(name);
    let (runtime, id) = name.rsplit_once(['-', ':']).unwrap_or(("", name));
    // A monitor's cgroup bears the id of the container that it watches.
    let is_id = id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_id && !runtime.ends_with("conmon")).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "3f1c9a7be2d04c58a6b1f0e97d3c2b5a8e4f6071c9d2b3a4f5e60718293a4b5c";
    const UID: &str = "0b7d1f3e-9c52-4f6a-8d21-5e0c7a9b4d13";

    /// In a case, `|` marks where the path folds.
    fn check(case: &str, pod: Option<&str>, container: Option<&str>) {
        let case =
            case.replace("ID64", ID).replace("U-ID", UID).replace("U_ID", &UID.replace('-', "_"));
        let path = case.split('|').next().unwrap();
        assert_eq!(
            Identity::of(&case.replace('|', "")),
            Identity { path, pod, container },
            "{case}"
        );
    }

    #[test]
    fn kubernetes_with_the_systemd_driver() {
        let uid = UID.replace('-', "_");
        for case in [
            "/kubepods.slice/kubepods-podU_ID.slice/cri-containerd-ID64.scope",
            "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_ID.slice/crio-ID64.scope|/container",
            "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-podU_ID.slice/docker-ID64.scope",
            "/system.slice/containerd.service/kubepods-burstable-podU_ID.slice:cri-containerd:ID64|/a",
            "/system.slice/docker-ID64.scope/kubelet.slice/kubelet-kubepods-podU_ID.slice/cri-containerd-ID64.scope",
        ] {
            check(case, Some(&uid), Some(ID));
        }
        check("/kubepods.slice/kubepods-podU_ID.slice", Some(&uid), None);
        check("/kubepods.slice/kubepods-podU_ID.slice/crio-conmon-ID64.scope", Some(&uid), None);
    }

    #[test]
    fn kubernetes_with_the_cgroupfs_driver() {
        check("/kubepods/podU-ID/ID64", Some(UID), Some(ID));
        check("/kubepods/besteffort/podU-ID/crio-ID64|/init.scope", Some(UID), Some(ID));
        let hash = "9e1f0c3b7a5d4e2f8c6b0a1d3e5f7c9b";
        check(&format!("/kubepods/burstable/pod{hash}/ID64"), Some(hash), Some(ID));
    }

    #[test]
    fn docker_and_podman() {
        for case in [
            "/docker/ID64|/system.slice/nginx.service",
            "/system.slice/docker-ID64.scope",
            "/machine.slice/libpod-ID64.scope|/container",
            "/libpod_parent/libpod-ID64",
            "/system.slice/web.service/libpod-payload-ID64",
            "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-ID64.scope|/container",
        ] {
            check(case, None, Some(ID));
        }
    }

    #[test]
    fn units_and_plain_cgroups() {
        for case in [
            "/",
            "/system.slice/systemd-udevd.service|/udev",
            "/user.slice/user-1000.slice/session-4.scope",
            "/user.slice/user-1000.slice/user@1000.service|/app.slice/a.service",
            "/machine.slice/libpod-conmon-ID64.scope",
            "/batch/podcast/job-7",
            &format!("/{0}/{0}|/{0}", "é".repeat(120)),
        ] {
            check(case, None, None);
        }
    }
}
