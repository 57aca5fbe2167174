use std::fs::File;
use std::io::{self, BufRead, BufReader};

use super::sysfs;
use crate::model::{Paths, vocabulary};

vocabulary! {
    #[derive(Default)]
    pub enum Vendor {
        Intel,
        Amd,
        Arm,
        #[default]
        Other,
    }
}

/// On Arm, `family` is the implementer, `model` the part, and `stepping` variant × 16 + revision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuModel {
    pub vendor: Vendor,
    pub family: u32,
    pub model: u32,
    pub stepping: u32,
    pub name: String,
    /// Whether a hypervisor admits to being there. Only x86 tells.
    pub is_guest: bool,
}

impl Vendor {
    /// From the vendor string of x86's CPUID.
    pub(crate) fn of_x86(id: &str) -> Self {
        match id {
            "GenuineIntel" => Self::Intel,
            "AuthenticAMD" => Self::Amd,
            _ => Self::Other,
        }
    }
}

impl CpuModel {
    /// Without `cpuinfo`, which a sandbox may hide, the model is unknown and generic events remain.
    pub(super) fn read(paths: &Paths) -> io::Result<Self> {
        let path = paths.procfs.join("cpuinfo");
        match File::open(&path).and_then(first_block) {
            Ok(block) => Ok(Self::of_cpuinfo(&block)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                log::warn!("{}; the CPU model is unknown", sysfs::naming(&path, error));
                Ok(Self::default())
            }
            Err(error) => Err(sysfs::naming(&path, error)),
        }
    }

    fn of_cpuinfo(block: &str) -> Self {
        let text = |name: &str| {
            let mut fields = block.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        let number = |name: &str| {
            let text = text(name).unwrap_or_default();
            let parsed =
                text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16));
            parsed.unwrap_or(0)
        };
        let name = text("model name").unwrap_or_default().to_owned();
        let is_guest = text("flags").is_some_and(|all| all.split(' ').any(|f| f == "hypervisor"));
        if text("CPU implementer").is_some() {
            let (family, model) = (number("CPU implementer"), number("CPU part"));
            let stepping = number("CPU variant") << 4 | number("CPU revision");
            return Self { vendor: Vendor::Arm, family, model, stepping, name, is_guest };
        }
        let vendor = Vendor::of_x86(text("vendor_id").unwrap_or_default());
        let [family, model, stepping] = ["cpu family", "model", "stepping"].map(number);
        Self { vendor, family, model, stepping, name, is_guest }
    }
}

/// The kernel formats the file as it is read, and all of it is slow on a large host.
fn first_block(file: File) -> io::Result<String> {
    let mut block = String::new();
    for line in BufReader::with_capacity(1024, file).split(b'\n') {
        let line = line?;
        if line.is_empty() {
            break;
        }
        block.extend([&*String::from_utf8_lossy(&line), "\n"]);
    }
    Ok(block)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tests::Tree;

    fn model_of(cpuinfo: &str) -> CpuModel {
        let tree = Tree::new();
        tree.write("proc/cpuinfo", cpuinfo);
        CpuModel::read(&tree.paths).unwrap()
    }

    #[test]
    fn reads_the_first_x86_cpu_only() {
        let found = model_of(
            "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel name\t: AMD EPYC 9654\n\
             model\t\t: 17\nflags\t\t: fpu hypervisor sse\n\nstepping\t: 9\n",
        );
        let name = "AMD EPYC 9654".into();
        assert_eq!(
            found,
            CpuModel {
                vendor: Vendor::Amd,
                family: 25,
                model: 17,
                stepping: 0,
                name,
                is_guest: true
            }
        );
    }

    #[test]
    fn reads_an_arm_cpu() {
        let found = model_of(
            "CPU implementer\t: 0x41\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\nCPU revision\t: 1\n",
        );
        assert_eq!(found.vendor, Vendor::Arm);
        assert_eq!((found.family, found.model, found.stepping), (0x41, 0xd0c, 0x31));
    }
}
