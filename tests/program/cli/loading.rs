//! Where a config comes from: files, directories, the environment and secrets.

use std::fs::create_dir_all;

use super::{STDIN, console, execute, pipe, prefixing};
use crate::support::{PROGRAM, Process, Scratch};

const INTERPOLATE: &str = "--dangerously-allow-env-var-interpolation";

#[tokio::test]
async fn files_of_different_formats_make_one_pipeline() {
    let scratch = Scratch::new("");
    scratch.write("part-1.yaml", "sources:\n  in:\n    type: stdin\n");
    scratch.write("part-2.toml", console("in"));
    scratch.write("source.conf", r#"{"sources": {"in": {"type": "stdin"}}}"#);
    for args in [
        &["-c", "part-1.yaml,part-2.toml"][..],
        &["-c", "part-*"],
        &["--config-json", "source.conf", "-c", "part-2.toml"],
    ] {
        assert_eq!(pipe(&scratch, args, "a\n").await.assert(0, &[]).stdout, "a\n");
    }
    let twice = execute(&scratch, &["-c", "part-*", "--config-json", "source.conf"]).await;
    twice.assert(78, &["part-1.yaml:2", "source.conf:1"]);
    execute(&scratch, &["-c", "absent-*"]).await.assert(78, &["absent-*"]);
}

#[tokio::test]
async fn a_directory_has_whole_files_and_a_file_for_each_component() {
    let scratch = Scratch::new("");
    create_dir_all(scratch.path("conf/sources")).unwrap();
    scratch.write("conf/sources/lines.yaml", "type: stdin");
    scratch.write("conf/sink.toml", console("lines"));
    scratch.write("conf/README.md", "not a config");
    assert_eq!(pipe(&scratch, &["-C", "conf"], "a\n").await.assert(0, &[]).stdout, "a\n");
}

#[tokio::test]
async fn variables_are_replaced_only_behind_the_flag() {
    let scratch = Scratch::new(&prefixing("${STAGE}:"));
    for (flags, expected) in [(&[][..], "${STAGE}:a\n"), (&[INTERPOLATE], "prod:a\n")] {
        let mut command = scratch.command(PROGRAM, &["-c", "pipeline.toml"]);
        let mut process = Process::spawn(command.args(flags).env("STAGE", "prod"));
        process.feed("a\n").await;
        assert_eq!(process.finish().await.assert(0, &[]).stdout, expected);
    }
    let unset = execute(&scratch, &["-c", "pipeline.toml", INTERPOLATE]).await;
    unset.assert(78, &["STAGE", "pipeline.toml:7"]);
}

#[tokio::test]
async fn secrets_are_looked_up_unless_the_environment_is_left_out() {
    let backends = "secret.json = { type = 'file', path = 'secrets.json' }\n\
        secret.dir = { type = 'directory', path = '.', remove_trailing_whitespace = true }\n";
    let scratch = Scratch::new(&(backends.to_owned() + &prefixing("SECRET[json.a]SECRET[dir.b]")));
    execute(&scratch, &["validate", "--no-environment", "pipeline.toml"]).await.assert(0, &[]);
    scratch.run("").await.assert(78, &["cannot resolve SECRET[json.a]"]);

    scratch.write("secrets.json", r#"{"a": "one-"}"#);
    scratch.write("b", "two-\n");
    assert_eq!(scratch.run("x\n").await.assert(0, &[]).stdout, "one-two-x\n");
}

#[tokio::test]
async fn an_error_about_a_secret_does_not_show_it() {
    let backend = "secret.dir = { type = 'directory', path = '.' }\n";
    let scratch = Scratch::new(&format!("{backend}{STDIN}{}", console("SECRET[dir.key]")));
    scratch.write("key", "hunter2-hunter2");
    let ended = scratch.run("").await;
    assert!(!ended.assert(78, &["matches no output"]).stderr.contains("hunter2"));
}

#[tokio::test]
async fn a_bom_crlf_and_blank_lines_change_neither_configs_nor_logs() {
    let as_on_windows = |text: &str| format!("\u{feff}\r\n{}", text.replace('\n', "\r\n\r\n"));
    let yaml = "sources:\n  in:\n    type: stdin\nsinks:\n  print:\n    type: console\n    \
        inputs: [in]\n    encoding:\n      codec: text\n";
    let json = "{\"sources\": {\"in\": {\"type\": \"stdin\"}},\n\"sinks\": {\"print\": {\n\
        \"type\": \"console\", \"inputs\": [\"in\"], \"encoding\": {\"codec\": \"text\"}}}}\n";
    let scratch = Scratch::new("");
    for (name, config) in [("a.toml", &*prefixing("")), ("a.yaml", yaml), ("a.json", json)] {
        scratch.write(name, as_on_windows(config));
        let ended = pipe(&scratch, &["-c", name], &as_on_windows("a\nb\n")).await;
        assert_eq!(ended.assert(0, &[]).stdout, "a\nb\n", "{name}");
    }
}
