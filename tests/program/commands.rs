//! The commands that print and exit, and bad input.

use std::fs::File;
use std::io;
use std::net::TcpListener;

use rustix::process::Signal;

use crate::exporter::{Exporter, command, output};

#[track_caller]
fn assert_fails(line: &str, status: i32, cause: &str) {
    let output = output(line);
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{line}: {message}");
    assert!(message.lines().count() == 1 && message.contains(cause), "{line}: {message}");
    assert!(output.stdout.is_empty(), "{line}");
}

fn printed(line: &str) -> String {
    let output = output(line);
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bad_usage_gets_one_line_and_status_2() {
    assert_fails("--windw 5s", 2, "--window");
    assert_fails("--once soon", 2, "'soon' for '--once");
    assert_fails("replya", 2, "replay");
    assert_fails("--config.file missing.yaml", 2, "missing.yaml: cannot be read");
    assert_fails("--config.file src", 2, "Is a directory");
    assert_fails("--config.file /dev/zero", 2, "larger than 1 MiB");
    assert_fails("--config.file Cargo.toml", 2, "config file Cargo.toml");
}

#[test]
fn failed_work_gets_one_line_and_status_1() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let cause = format!("{address}: Address already in use");
    assert_fails(&format!("--web.listen-address {address}"), 1, &cause);
    assert_fails("--web.listen-address 127.0.0.1:0 --cpus 8191", 1, "8191");
    assert_fails("--once 1s --path.sysfs /missing", 1, "/missing");
    assert_fails("--once 1s --cpus 8191 --log.format json", 1, r#""level":"ERROR""#);
}

#[test]
fn replay_names_a_file_that_is_no_recording() {
    assert_fails("replay missing.data", 1, "missing.data");
    assert_fails("replay Cargo.toml --aggregate cpu", 1, "Cargo.toml");
}

#[test]
fn once_prints_classic_text_and_opens_no_port() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let text =
        printed(&format!("--once 50ms --no-collector.memory --web.listen-address {address}"));
    assert!(text.contains("\nuarch_build_info{") && text.contains("\nprocess_open_fds "));
    assert!(text.contains("collector=\"software\"") && !text.contains("collector=\"memory\""));
    assert!(!text.contains("# EOF"));
}

#[test]
fn a_signal_cuts_once_short() {
    let mut exporter = Exporter::start("--once 1h --aggregate host --log.level debug");
    exporter.wait_for_log("measuring for 1h");
    assert_eq!(exporter.stop(Signal::INT).code(), Some(0));
    let text = io::read_to_string(exporter.child.stdout.take().unwrap()).unwrap();
    assert!(text.contains("\nuarch_build_info{"));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    for line in ["--once 1ms --log.level error", "--help"] {
        let (_, closed) = io::pipe().unwrap();
        let output = command(line).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");

        let output = command(line).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains("No space left"));
    }
}

#[test]
fn help_and_version_go_to_standard_output() {
    assert_eq!(printed("--version"), format!("uarch-exporter {}\n", env!("CARGO_PKG_VERSION")));
    assert!(printed("--help").contains("--no-collector.NAME"));
    assert!(printed("replay --help").contains("--aggregate"));
}

#[test]
fn explain_reads_values_from_real_cpus() {
    for (value, verdict, fields) in [
        ("40268100142", "level=l1 ", &["blocked on address"][..]),
        ("10268100142", "level=l1 ", &["unlocked"]),
        ("10668100842", "level=l3 ", &["hit, L3"]),
        ("20268100142", "level=l1 ", &["blocked on data"]),
        ("11868100242", "level=fill_buffer ", &["fill buffer"]),
        ("4026A100142", "level=l1 ", &["  locked"]),
        (
            "0x68100242",
            "op=load level=fill_buffer snoop=none",
            &["unlocked", "no snoop", "hit, L1, L2"],
        ),
        ("0x68201042|OP", "level=local_dram ", &["local DRAM"]),
        ("8042", "level=remote_cache (on AMD: peer_cache)", &[]),
        ("1e05080021", "neither a load nor a store", &[]),
    ] {
        let text = printed(&format!("explain {value}"));
        assert!(text.lines().next().unwrap().contains(verdict), "{text}");
        assert!(fields.iter().all(|field| text.contains(field)), "{text}");
    }
    assert_fails("explain 0xg", 2, "hex digits");
    assert_fails("explain 11112222333344445", 2, "hex digits");
}

#[test]
fn doctor_reads_the_tree_that_it_is_given() {
    let root = tempfile::tempdir().unwrap();
    let cpu = |file: &str| format!("sys/devices/system/cpu/{file}");
    for (file, text) in [
        (cpu("online"), "0"),
        (cpu("cpu0/topology/physical_package_id"), "7"),
        (cpu("cpu0/topology/core_id"), "5"),
        ("proc/cpuinfo".into(), "vendor_id: AuthenticAMD\ncpu family: 23\nmodel: 49\n"),
    ] {
        std::fs::create_dir_all(root.path().join(&file).parent().unwrap()).unwrap();
        std::fs::write(root.path().join(file), text).unwrap();
    }
    let root = root.path().display();
    let done = output(&format!("doctor --json --path.sysfs {root}/sys --path.procfs {root}/proc"));
    let report: serde_json::Value = serde_json::from_slice(&done.stdout).unwrap();
    assert_eq!(report["cpu"]["microarchitecture"], "zen2");
    assert_eq!([&report["cpus"][0]["socket"], &report["cpus"][0]["core"]], [7, 5]);
    let fills = report["collectors"].as_array().unwrap().iter().find(|c| c["collector"] == "fills");
    assert_eq!(fills.unwrap()["reason"], "no_pmu");
    assert!(matches!(done.status.code(), Some(3 | 4)) && done.stderr.is_empty(), "{done:?}");
}

#[test]
fn a_commands_help_has_only_its_own_flags_and_all_are_taken() {
    let help = printed("mem --help");
    assert!(help.contains("--memory.window") && !help.contains("--otlp"));
    assert_fails("mem Cargo.toml --otlp.interval 5s", 1, "Cargo.toml");
    assert_fails("--event cycels --once 1ms", 2, "did you mean cycles?");
}
