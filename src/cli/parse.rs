//! From the command line, and the config file that it names, to checked settings.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches};

use super::config_file::{self, ConfigError};
use super::flags::{Conflict, Flags};
use crate::model::Settings;

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    /// Also how clap answers `--help` and `--version`.
    #[error("{}", one_line(.0))]
    Flag(#[from] clap::Error),
    #[error("config file {}: {source}", path.display())]
    Config { path: PathBuf, source: ConfigError },
    #[error(transparent)]
    Conflict(#[from] Conflict),
}

pub fn parse(args: &[OsString]) -> Result<(Flags, Settings), UsageError> {
    let read = |command: clap::Command| {
        Flags::from_arg_matches(&super::help::hide_idle_flags(command).try_get_matches_from(args)?)
    };
    let mut flags = read(command())?;
    if let Some(path) = flags.config_file {
        let command = config_file::set_defaults(command(), &path);
        flags = read(command.map_err(|source| UsageError::Config { path, source })?)?;
    }
    let settings = flags.settings()?;
    Ok((flags, settings))
}

/// Every flag works before and after a command. `-1` is a value, so that its reader can explain.
pub fn command() -> clap::Command {
    Flags::command().mut_args(|arg| {
        let takes_value = arg.get_action().takes_values();
        arg.global(true).allow_negative_numbers(takes_value)
    })
}

/// clap's message and its tips, without the usage that follows them.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let mut parts: Vec<_> = paragraphs
        .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more information"))
        .map(|part| part.lines().map(str::trim).collect::<Vec<_>>().join(" "))
        .collect();
    if parts.len() == 1 && error.kind() != clap::error::ErrorKind::ValueValidation {
        parts.push("see --help".into());
    }
    parts.join("; ")
}

#[cfg(test)]
mod tests;
