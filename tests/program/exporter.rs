//! Starts and stops the binary.

use std::io::{BufRead, BufReader, Lines};
use std::net::SocketAddr;
use std::process::{Child, ChildStderr, Command, ExitStatus, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};

const BINARY: &str = env!("CARGO_BIN_EXE_uarch-exporter");

pub fn command(line: &str) -> Command {
    let mut command = Command::new(BINARY);
    // The developer's own receiver must not get a test's metrics.
    command.args(line.split_whitespace()).env("OTEL_SDK_DISABLED", "true");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs to the end. A program that wrongly keeps serving is stopped, and has status 124.
pub fn output(line: &str) -> Output {
    Command::new("timeout").args(["60", BINARY]).args(line.split_whitespace()).output().unwrap()
}

pub struct Exporter {
    pub child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Exporter {
    pub fn start(line: &str) -> Self {
        let mut child = command(line).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, log }
    }

    pub fn serving() -> (Self, SocketAddr) {
        let mut exporter = Self::start("--web.listen-address 127.0.0.1:0");
        let address = exporter.next_address();
        (exporter, address)
    }

    pub fn wait_for_log(&mut self, text: &str) -> String {
        let mut skipped = String::new();
        for line in self.log.by_ref().map(Result::unwrap) {
            if line.contains(text) {
                return line;
            }
            skipped += &line;
        }
        panic!("the log ended without {text:?}: {skipped}");
    }

    pub fn next_address(&mut self) -> SocketAddr {
        let line = self.wait_for_log("listening on");
        line.split('/').nth(2).unwrap().parse().unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        self.child.wait().unwrap()
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
