//! The man page and shell completions, made from the flags' own definitions.

use std::io::{self, Write};

use clap::{Command, ValueEnum};
use clap_complete::Shell;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Document {
    Man,
    Bash,
    Zsh,
    Fish,
}

pub fn print(document: Document, mut command: Command) -> io::Result<()> {
    let shell = match document {
        Document::Man => return man_page(command),
        Document::Bash => Shell::Bash,
        Document::Zsh => Shell::Zsh,
        Document::Fish => Shell::Fish,
    };
    // The generator panics if a write fails, so it gets memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, env!("CARGO_PKG_NAME"), &mut script);
    // Its bash script spells the hyphen of our name in two ways, and so misses every command.
    let script = String::from_utf8_lossy(&script).replace("__subcmd__exporter", "__exporter");
    io::stdout().write_all(script.as_bytes())
}

/// One page for all commands. The library's own list of them would point to a page for each.
fn man_page(command: Command) -> io::Result<()> {
    let out = &mut io::stdout();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    writeln!(
        out,
        ".SH DESCRIPTION\n.nf\n{}\n.fi\n.SH COMMANDS",
        command.get_after_help().unwrap_or_default()
    )?;
    for subcommand in command.get_subcommands() {
        let operands = subcommand.get_positionals().map(|arg| arg.get_id().as_str().to_uppercase());
        let operands = operands.collect::<Vec<_>>().join(" ");
        let about = subcommand.get_about().unwrap_or_default();
        writeln!(out, ".TP\n\\fB{}\\fR \\fI{operands}\\fR\n{about}", subcommand.get_name())?;
        for flag in subcommand.get_arguments() {
            if let (Some(name), Some(help)) = (flag.get_long(), flag.get_help()) {
                writeln!(out, ".br\n\\fB\\-\\-{name}\\fR: {help}")?;
            }
        }
    }
    page.render_options_section(out)?;
    writeln!(out, ".SH SEE ALSO\nperf(1), and the manual in /usr/share/doc/uarch\\-exporter")
}
