//! The man page and the completions.

use std::process::Command;

use crate::exporter::output;

fn generated(document: &str) -> String {
    let output = output(&format!("generate {document}"));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_document_has_the_flags_and_commands() {
    for document in ["man", "bash", "zsh", "fish"] {
        let text = generated(document).replace("\\-", "-");
        for word in ["web.listen-address", "collector.topdown", "replay"] {
            assert!(text.contains(word), "{document} lacks {word}");
        }
    }
}

#[test]
fn bash_completes_a_flag_before_and_after_a_command() {
    for words in ["--memory.ev", "replay --memory.ev"] {
        let complete = format!(
            "COMP_WORDS=(uarch-exporter {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            [[ $(complete -p uarch-exporter) =~ -F\\ ([^ ]+) ]]
            ${{BASH_REMATCH[1]}} uarch-exporter --memory.ev; echo ${{COMPREPLY[@]}}"
        );
        let bash = Command::new("bash").arg("-c").arg(generated("bash") + &complete).output();
        assert_eq!(String::from_utf8(bash.unwrap().stdout).unwrap(), "--memory.every\n", "{words}");
    }
}
