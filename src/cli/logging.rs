//! Log lines on standard error, with the keys that Prometheus' own programs use.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::SystemTime;

use log::LevelFilter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogLevel {
    Debug,
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Logfmt,
    Json,
}

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub fn start(level: LogLevel, format: LogFormat) {
    // A program that embeds this one keeps its own logger.
    _ = log::set_logger(FORMAT.get_or_init(|| format));
    log::set_max_level(match level {
        LogLevel::Debug => LevelFilter::Debug,
        LogLevel::Info => LevelFilter::Info,
        LogLevel::Warn => LevelFilter::Warn,
        LogLevel::Error => LevelFilter::Error,
    });
}

/// Runs `work` without its warnings, for a command that tells of them in its own way.
pub fn hushed<T>(work: impl FnOnce() -> T) -> T {
    let level = log::max_level();
    log::set_max_level(if level == LevelFilter::Debug { level } else { LevelFilter::Error });
    let result = work();
    log::set_max_level(level);
    result
}

/// Says in one line why the program ends: for a person, unless a machine expects JSON.
pub fn fatal(error: &impl Display) {
    if FORMAT.get() == Some(&LogFormat::Json) {
        log::error!("{error}");
    } else {
        write_line(format!(
            "uarch-exporter: {}\n",
            error.to_string().replace(char::is_control, " ")
        ));
    }
}

/// Unlike `eprintln!`, survives a closed standard error and makes one write.
fn write_line(line: String) {
    _ = io::stderr().write_all(line.as_bytes());
}

impl LogFormat {
    fn line(self, time: SystemTime, level: log::Level, message: String) -> String {
        let time = humantime::format_rfc3339_millis(time);
        // A JSON string is also a quoted logfmt value.
        let message = serde_json::Value::String(message);
        match self {
            Self::Logfmt => format!("time={time} level={level} msg={message}\n"),
            Self::Json => {
                format!("{{\"time\":\"{time}\",\"level\":\"{level}\",\"msg\":{message}}}\n")
            }
        }
    }
}

impl log::Log for LogFormat {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record) {
        write_line(self.line(SystemTime::now(), record.level(), record.args().to_string()));
    }

    fn flush(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_stays_one_value_on_one_line() {
        let line = |format: LogFormat| {
            format.line(SystemTime::UNIX_EPOCH, log::Level::Warn, "a \"b\"\nc".into())
        };
        assert_eq!(
            line(LogFormat::Logfmt),
            "time=1970-01-01T00:00:00.000Z level=WARN msg=\"a \\\"b\\\"\\nc\"\n"
        );
        assert_eq!(
            line(LogFormat::Json).trim_end(),
            r#"{"time":"1970-01-01T00:00:00.000Z","level":"WARN","msg":"a \"b\"\nc"}"#
        );
    }
}
