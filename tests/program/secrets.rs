//! A secret reaches its destination, and nothing else that the program writes.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use vector_gcp_emulator::{Code, Emulator, Fault};

use crate::{
    pipelines::{DEAD_LETTERS, JSON_IN, TEXT_IN, emulator, lines, to_pubsub, to_tasks},
    support::{Ended, PROGRAM, Process, Scratch, published, pubsub_sink, repository},
};

const BACKEND: &str = "\n[secret.s]\ntype = 'directory'\npath = '.'\n";
/// Every value begins with this, which no escaping changes.
const STEM: &str = "hunter";
const OLD: &str = "hunter2/a+b";
const NEW: &str = "hunter33/c+d";
const CONSOLE: &str = "[sinks.out]\ntype = 'console'\nencoding.codec = 'json'\n";

fn with_secret(config: &str, value: &str) -> Scratch {
    let scratch = Scratch::new(&format!("{config}{BACKEND}"));
    scratch.write("key", value);
    scratch
}

fn remap(source: &str) -> String {
    format!("[transforms.t]\ntype = 'remap'\ninputs = ['in']\nsource = '''{source}'''\n")
}

fn refuse_all(emulator: &Emulator) {
    emulator.set_faults(|call| {
        let quoted = call.task.as_ref().map_or("", |task| task.url());
        call.method
            .delivers()
            .then(|| Fault::refuse(Code::InvalidArgument, format!("Not {quoted}.")))
    });
}

async fn replay(scratch: &Scratch, file: &str) -> Ended {
    scratch.spawn(&["replay", "-c", "pipeline.toml", "--sink", "out", file]).finish().await
}

#[track_caller]
fn assert_hidden(text: &str) {
    assert!(text.contains("SECRET[") && !text.contains(STEM), "{text}");
}

#[tokio::test]
async fn neither_log_format_nor_a_dropped_event_shows_a_secret() {
    let source = r#"
        key = s'SECRET[s.key]'
        log([key, encode_percent(key), encode_base64(key), encode_json(key)])
        .n = parse_timestamp!(key, "%s") "#;
    let config =
        format!("{TEXT_IN}{}drop_on_error = true\nreroute_dropped = true\n", remap(source));
    let scratch =
        with_secret(&format!("{config}{CONSOLE}inputs = ['t', 't.dropped']"), "hunter\"2/é");
    for format in ["text", "json"] {
        let mut process = scratch.spawn(&["-c", "pipeline.toml", "--log-format", format]);
        process.feed("a\nb\n").await;
        let ended = process.finish().await;
        ended.assert(0, &["suppressed 1 line"]);
        assert_hidden(&ended.stderr);
        assert_hidden(&ended.stdout);
        assert!(!ended.stderr.contains("aHVudGVy"), "{}", ended.stderr);
        let is_json = |line| serde_json::from_str::<Value>(line).is_ok();
        assert_eq!(ended.stderr.lines().all(is_json), format == "json");
    }
}

#[tokio::test]
async fn a_reload_hides_the_new_value_and_goes_on_hiding_the_old() {
    let source = r#"log([.message, "SECRET[s.key]"], rate_limit_secs: 0)"#;
    let scratch = with_secret(&format!("{TEXT_IN}{}{CONSOLE}inputs = ['t']", remap(source)), OLD);
    let mut process = scratch.start();
    process.feed("first\n").await;
    process.prints("first").await;
    scratch.write("key", NEW);
    process.signal(Signal::HUP);
    process.logs("reloaded").await;
    process.feed(format!("second {OLD}\n")).await;
    assert_hidden(&process.finish().await.assert(0, &["second SECRET[s.key]"]).stderr);
}

#[tokio::test]
async fn no_command_prints_a_secret() {
    let emulator = emulator().await;
    let test = "[[tests]]\nname = 'one'\ninputs = [{ insert_at = 't', value = 'a' }]
        outputs = [{ extract_from = 't', conditions = ['false'] }]\n";
    let sink = pubsub_sink(
        &emulator,
        "t",
        "topic = 'SECRET[s.key]'\ncreate_disposition = 'create_never'\nencoding.codec = 'json'",
    );
    let config = format!("{TEXT_IN}{}{sink}{test}", remap(".key = \"SECRET[s.key]\""));
    let scratch = with_secret(&config, "hunter-topic");
    for args in [
        &["validate", "pipeline.toml"][..],
        &["test", "pipeline.toml", "--junit-report", "report.xml"],
        &["-c", "pipeline.toml", "--require-healthy", "true"],
    ] {
        let ended = scratch.spawn(args).finish().await;
        assert_hidden(&format!("{}{}", ended.assert(78, &[]).stdout, ended.stderr));
    }
    assert_hidden(&scratch.read("report.xml"));

    let ended = replay(&scratch, "hunter-topic").await;
    assert_hidden(&ended.assert(1, &["error: stopped in SECRET[s.key]"]).stderr);

    scratch.configure(&config.replace("SECRET[s.key]", "${TOKEN}"));
    let args = ["lineage", "pipeline.toml", "--dangerously-allow-env-var-interpolation"];
    let lineage = Process::spawn(scratch.command(PROGRAM, &args).env("TOKEN", "hunter-topic"));
    assert_hidden(&lineage.finish().await.assert(0, &[]).stdout);
}

#[tokio::test]
async fn a_secret_in_an_endpoint_is_not_shown_when_the_call_fails() {
    let options = "project = 'demo'\ntopic = 'logs'\nencoding.codec = 'text'\napi_key = 'key'
        endpoint = 'http://127.0.0.1:1/SECRET[s.key]'\nprotocol = 'http'";
    let config = format!("{TEXT_IN}[sinks.out]\ntype = 'gcp_pubsub'\ninputs = ['in']\n{options}");
    let args = ["-vv", "-c", "pipeline.toml", "--require-healthy", "true"];
    let scratch = with_secret(&config, "hunter{é}2");
    let ended = scratch.spawn(&args).finish().await;
    assert_hidden(&ended.assert(78, &["127.0.0.1:1/SECRET[s.key]"]).stderr);
}

#[tokio::test]
async fn no_label_shows_a_secret() {
    let emulator = Emulator::builder().every_topic_exists().start().await.unwrap();
    let options = "topic = 'SECRET[s.key]'\nper_destination_metrics = true
        [sources.own]\ntype = 'internal_metrics'\nscrape_interval_secs = 0.05
        [sinks.page]\ntype = 'console'\ninputs = ['own']\nencoding.codec = 'json'";
    let scratch = with_secret(&to_pubsub(TEXT_IN, &emulator, options), "hunter-topic");
    let mut process = scratch.start();
    process.feed("a\n").await;
    process.prints("SECRET[s.key]").await;
    assert_hidden(&process.stop(Signal::TERM).await.stdout);
}

fn task_config(emulator: &Emulator) -> String {
    let options = format!(
        "http.url = 'https://worker.test/{{{{ key }}}}?key=SECRET[s.key]'
        http.headers.X-Key = 'SECRET[s.key] {{{{ message }}}}'\n{DEAD_LETTERS}"
    );
    let sink = to_tasks(emulator.address(), &options).replace("['in']", "['t']");
    sink.replace("'text'", "'json'\nencoding.only_fields = ['key', 'message']")
        + &remap(".key = \"SECRET[s.key]\"")
}

#[tokio::test]
async fn a_task_is_replayed_as_a_first_attempt_would_send_it_now() {
    let emulator = emulator().await;
    let scratch = with_secret(&task_config(&emulator), OLD);
    let input = lines([json!({ "message": "SECRET[s.key]" })]);
    refuse_all(&emulator);
    assert_hidden(&scratch.run(&input).await.assert(0, &[]).stderr);
    let written = scratch.read("dead.ndjson");
    assert_hidden(&written);
    let fixture = repository("tests/fixtures/dead-letters-v2.ndjson");
    let [mut letter, expected] = [&written, &fs::read_to_string(&fixture).unwrap()]
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    letter["timestamp"] = expected["timestamp"].clone();
    assert_eq!(letter, expected);

    let again = replay(&scratch, "dead.ndjson").await;
    assert_hidden(&again.assert(1, &["1 still failing"]).stderr);
    assert_eq!(again.stdout, written);

    emulator.clear_faults();
    scratch.write("key", NEW);
    replay(&scratch, fixture.to_str().unwrap()).await.assert(0, &["1 delivered"]);
    scratch.run(&input).await.assert(0, &[]);
    let sent = emulator.tasks().into_iter();
    let sent: Vec<_> =
        sent.map(|task| json!([task.url(), task.header("x-key"), task.text()])).collect();
    let expected = json!([
        "https://worker.test/hunter33%2Fc%2Bd?key=hunter33/c+d",
        "hunter33/c+d SECRET[s.key]",
        r#"{"key":"hunter33/c+d","message":"SECRET[s.key]"}"#,
    ]);
    assert_eq!(sent, [expected.clone(), expected]);
}

#[tokio::test]
async fn an_event_that_never_encoded_keeps_its_secret_and_its_data_apart() {
    let emulator = emulator().await;
    let source = r#"if exists(.tagged) { .text = decode_base64!("/w==") + "SECRET[s.key]" }"#;
    let config = to_pubsub(JSON_IN, &emulator, DEAD_LETTERS).replace("['in']", "['t']");
    let scratch = with_secret(&(config.clone() + &remap(source)), OLD);
    let events = [json!({ "text": "SECRET[s.key]" }), json!({ "tagged": "SECRET[s.key]" })];
    scratch.run(lines(events)).await.assert(0, &[]);
    assert_hidden(&scratch.read("dead.ndjson"));
    assert!(!scratch.read("dead.ndjson").contains("/2h1bnRlcj"), "in `binary_fields`");

    let config = config.replace("'text'", "'logfmt'\nencoding.only_fields = ['text', 'tagged']");
    scratch.configure(&format!("{config}{}{BACKEND}", remap(source)));
    scratch.write("key", NEW);
    replay(&scratch, "dead.ndjson").await.assert(0, &["2 delivered"]);
    let expected = ["text=SECRET[s.key]", &format!("tagged=SECRET[s.key] text=\u{fffd}{NEW}")];
    assert_eq!(published(&emulator), expected);
}

#[tokio::test]
async fn a_secret_in_a_letter_of_version_1_is_not_printed_and_is_still_sent() {
    let emulator = emulator().await;
    let scratch = with_secret(&task_config(&emulator), OLD);
    let fixture = fs::read_to_string(repository("tests/fixtures/dead-letters-v1.ndjson")).unwrap();
    let letter = fixture.lines().last().unwrap().replace("orders/7", OLD);
    scratch.write("old", letter.replace("\"ann\"", "\"SECRET[s.key]\""));
    refuse_all(&emulator);
    let failed = replay(&scratch, "old").await;
    assert_hidden(&failed.assert(1, &[]).stdout);

    emulator.clear_faults();
    scratch.write("printed", failed.stdout);
    replay(&scratch, "printed").await.assert(0, &[]);
    let [task] = &emulator.tasks()[..] else { panic!("{emulator:?}") };
    assert_eq!(task.url(), format!("https://worker.test/{OLD}"));
    assert_eq!(task.header("x-user"), Some("SECRET[s.key]"));
}

#[tokio::test]
async fn a_variable_in_a_header_draws_a_warning_that_names_the_flag() {
    let options = "http.url = 'https://worker.test/'\nhttp.headers.X-Key = '${KEY}'";
    let ended = Scratch::new(&to_tasks(emulator().await.address(), options)).run("").await;
    ended.assert(0, &["headers.X-Key", "--dangerously-allow-env-var-interpolation"]);
}
