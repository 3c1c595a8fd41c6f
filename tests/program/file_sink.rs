//! The `file` sink.

use std::{fs::File, io::Read};

use serde_json::json;

use crate::{
    pipelines::{JSON_IN, TEXT_IN, assert_refused, lines},
    support::Scratch,
};

fn to_file(source: &str, options: &str) -> String {
    format!(
        "{source}[sinks.out]\ntype = 'file'\ninputs = ['in']\nencoding.codec = 'text'\n{options}"
    )
}

#[tokio::test]
async fn it_appends_and_a_torn_last_line_swallows_nothing() {
    let scratch = Scratch::new(&to_file(TEXT_IN, "path = 'out.log'"));
    scratch.write("out.log", "tor");
    scratch.run("a\n").await.assert(0, &[]);
    scratch.run("b\n").await.assert(0, &[]);
    assert_eq!(scratch.read("out.log"), "tor\na\nb\n");
}

#[tokio::test]
async fn a_compressed_file_is_whole_after_each_run() {
    type Decoder = fn(File) -> Box<dyn Read>;
    let cases: [(_, Decoder); 2] = [
        ("gzip", |file| Box::new(flate2::read::MultiGzDecoder::new(file))),
        ("zstd", |file| Box::new(zstd::Decoder::new(file).unwrap())),
    ];
    for (compression, decoder) in cases {
        let scratch = Scratch::new(&to_file(
            TEXT_IN,
            &format!("path = 'out'\ncompression = '{compression}'"),
        ));
        scratch.run("a\n").await.assert(0, &[]);
        scratch.run("b\n").await.assert(0, &[]);
        let text = std::io::read_to_string(decoder(File::open(scratch.path("out")).unwrap()));
        assert_eq!(text.unwrap(), "a\nb\n");
    }
}

#[tokio::test]
async fn events_choose_their_file_but_cannot_leave_its_directory() {
    let scratch = Scratch::new("");
    let base =
        format!("base_dir = '{}'\npath = '{{{{ app }}}}/out'", scratch.path("logs").display());
    let unconfined = format!("{base}\ndangerously_allow_unconfined_template_resolution = true");
    let outside = scratch.path("outside").display().to_string();
    let cases = [
        ("path = 'logs/{{ app }}/out'", "../outside"),
        (&base, &outside),
        (&unconfined, "../outside"),
    ];
    for (options, escape) in cases {
        scratch.configure(&to_file(JSON_IN, &format!("{options}\non_failure = 'fail'")));
        let events = ["web", escape].map(|app| json!({ "message": "a", "app": app }));
        scratch.run(lines(events)).await.assert(1, &["line 2", "out of its directory"]);
    }
    assert_eq!(scratch.read("logs/web/out"), "a\na\na\n");
    assert!(!scratch.path("outside").exists());
}

#[tokio::test]
async fn options_that_cannot_work_are_refused_at_load() {
    assert_refused([
        (to_file(TEXT_IN, "path = '{{ app }}.log'"), "dangerously_allow_unconfined"),
        (to_file(TEXT_IN, "path = 'out'\nbase_dir = 'logs'"), "absolute"),
        (to_file(TEXT_IN, "path = 'out'\ntruncate.after_secs = 1"), "logrotate"),
    ])
    .await;
}
