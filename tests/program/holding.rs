//! A service stays up through a bad event, a failing tenant or an outage, and loses nothing.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::{Value, json};
use vector_gcp_emulator::{Call, Code, Emulator, Fault};

use crate::{
    client::{Client, client_of, http_source},
    metrics::{EXPORTER, Page},
    pipelines::{
        DEAD_LETTERS, JSON_IN, TEXT_IN, dead_letters, emulator, lines, numbers, outage, schema,
        to_pubsub, to_tasks,
    },
    support::{Ended, Process, Scratch, published},
};

/// Reads `in.log`, and takes the fields of each line that is JSON.
pub const FILE_IN: &str = "[sources.file]\ntype = 'file'\ninclude = ['in.log']
    [transforms.in]\ntype = 'remap'\ninputs = ['file']
    source = '. = object(parse_json(.message) ?? null) ?? .'\n";
const DISK: &str = "buffer = { type = 'disk', max_size = 33554432 }";
const KEYED: &str = "ordering_key = '{{ key }}'\nattributes.note = '{{ note }}'";
const TENANTS: &str = "queue = 'jobs-{{ tenant }}'\nhttp.url = 'https://worker.test/'";

/// A running service and its metrics.
struct Service {
    process: Process,
    page: Client,
}

impl Service {
    async fn start(scratch: &Scratch) -> Self {
        let mut process = scratch.start();
        Self { page: client_of(&mut process, "page").await, process }
    }

    async fn until(&self, metric: &str, value: u64) -> &Self {
        let has_it =
            |page: &Page| page.0.contains("sink_held_bytes") && page.of_sink(metric) == value;
        Page::when(&self.page, &format!("{metric} = {value}"), has_it).await;
        self
    }

    async fn stop(self) -> Ended {
        let ended = self.process.stop(Signal::TERM).await;
        ended.assert(0, &[]);
        ended
    }
}

fn service(config: &str, input: &str) -> Scratch {
    let scratch = Scratch::new(&format!("{EXPORTER}{config}"));
    scratch.write("in.log", input);
    scratch
}

async fn held(scratch: &Scratch, action: &str, more: &[&str]) -> Ended {
    scratch.spawn(&[&["held", action, "-c", "pipeline.toml"], more].concat()).finish().await
}

async fn shown(scratch: &Scratch) -> Vec<Value> {
    let ended = held(scratch, "show", &[]).await;
    ended.assert(0, &[]).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn arrivals(emulator: &Emulator) -> usize {
    emulator.messages().len() + emulator.tasks().len()
}

async fn arrive(emulator: &Emulator, count: usize) {
    emulator.wait_for(|_| arrivals(emulator) >= count).await.unwrap();
}

/// Starts the service again, and sees that only a new line goes out.
async fn restart_repeats_nothing(scratch: &Scratch, emulator: &Emulator, line: Value) {
    let (before, service) = (arrivals(emulator), Service::start(scratch).await);
    scratch.append("in.log", format!("{line}\n"));
    arrive(emulator, before + 1).await;
    service.stop().await;
    assert_eq!(arrivals(emulator), before + 1);
}

/// Numbers on ten keys. The 500th is `flawed`.
fn keyed(flawed: &Value) -> String {
    lines((0..1000).map(|number| {
        let mut event = json!({ "message": number.to_string(), "key": number % 10 });
        let fields = flawed.as_object().unwrap().clone().into_iter().filter(|_| number == 500);
        event.as_object_mut().unwrap().extend(fields);
        event
    }))
}

fn on_key(emulator: &Emulator, key: &str) -> Vec<String> {
    let messages = emulator.messages().into_iter().filter(|message| message.ordering_key == key);
    messages.map(|message| String::from_utf8_lossy(&message.data).into()).collect()
}

fn tenants(count: usize) -> String {
    lines(
        (0..count)
            .map(|it| json!({ "message": it.to_string(), "tenant": (["a", "b", "c"][it % 3]) })),
    )
}

fn from(source: &str, tasks: &str) -> String {
    tasks.replace(JSON_IN, source)
}

fn refuse_tenant_a(code: Code) -> impl Fn(&Call) -> Option<Fault> {
    move |call| (call.method.delivers() && call.resource.ends_with("-a")).then(|| code.into())
}

#[tokio::test]
async fn an_event_over_a_limit_holds_its_key_until_a_retry_with_a_corrected_config() {
    for buffer in ["", DISK] {
        let emulator = emulator().await;
        let config = to_pubsub(FILE_IN, &emulator, &format!("{KEYED}\n{buffer}"));
        let scratch = service(&config, &keyed(&json!({ "note": "x".repeat(1101) })));
        let running = Service::start(&scratch).await;
        running.until("sink_held_events", 50).await;
        arrive(&emulator, 950).await;
        let list = held(&scratch, "list", &[]).await;
        for text in [
            "holds 50 events",
            "logs, key \"0\": 1 waiting for an operator, ids 1: LIMIT_EXCEEDED",
            "49 waiting for an earlier",
        ] {
            assert!(list.assert(0, &[]).stdout.contains(text), "{}", list.stdout);
        }
        held(&scratch, "retry", &[]).await.assert(1, &["0 events went out, and 50 are still held"]);
        let mode = |path| fs::metadata(scratch.path(path)).unwrap().permissions().mode() & 0o777;
        assert_eq!(["control", "control/socket", "hold/out"].map(mode), [0o700, 0o600, 0o700]);
        running.stop().await;

        scratch.append("in.log", lines([json!({ "message": "1000", "key": 0 })]));
        restart_repeats_nothing(&scratch, &emulator, json!({ "message": "new", "key": 1 })).await;
        assert_eq!(on_key(&emulator, "0").len(), 50);

        scratch.configure(&config.replace("attributes.note", "#"));
        assert!(
            held(&scratch, "retry", &[]).await.assert(0, &[]).stdout.contains("51 events went out")
        );
        assert_eq!(
            on_key(&emulator, "0"),
            Vec::from_iter(numbers(0..1001).into_iter().step_by(10))
        );
        held(&scratch, "list", &[]).await.assert(0, &["no events are held"]);
    }
}

#[tokio::test]
async fn a_rejected_event_is_shown_and_discarded_and_its_key_goes_on() {
    for buffer in ["", DISK] {
        let emulator = emulator().await;
        emulator.set_faults(schema);
        let config = to_pubsub(FILE_IN, &emulator, &format!("{KEYED}\n{buffer}"));
        let scratch = service(&config, &keyed(&json!({ "message": "bad" })));
        let running = Service::start(&scratch).await;
        running.until("sink_held_events", 50).await;
        let letter = shown(&scratch).await.remove(0);
        assert_eq!(
            (&letter["status"], &letter["message"]["data"]),
            (&json!("INVALID_ARGUMENT"), &json!("YmFk"))
        );

        held(&scratch, "discard", &[]).await.assert(2, &["--all"]);
        held(&scratch, "discard", &["999"]).await.assert(1, &["no events with those ids"]);
        held(&scratch, "discard", &[&letter["held_id"].to_string()]).await.assert(0, &[]);
        running
            .until("sink_held_events", 0)
            .await
            .until("component_discarded_events_total", 1)
            .await;
        arrive(&emulator, 999).await;
        let expected = numbers(0..1000).into_iter().step_by(10).filter(|number| number != "500");
        assert_eq!(on_key(&emulator, "0"), Vec::from_iter(expected));
        running.stop().await;
        restart_repeats_nothing(&scratch, &emulator, json!({ "message": "new", "key": 0 })).await;

        emulator.clear_faults();
        scratch.write("letters", letter.to_string());
        let replay = scratch.spawn(&["replay", "-c", "pipeline.toml", "--sink", "out", "letters"]);
        replay.finish().await.assert(0, &["1 delivered"]);
    }
}

#[tokio::test]
async fn a_line_without_a_topic_and_a_long_stack_trace_stop_no_policy() {
    for (policy, expected) in [("", 151), ("on_failure = 'drop'", 51), (DEAD_LETTERS, 0)] {
        let emulator =
            Emulator::builder().every_topic_exists().faults(schema).start().await.unwrap();
        let event = |message: &str| json!({ "message": message, "service": "api" }).to_string();
        let trace = (0..150).map(|_| event("bad frame"));
        let input = [event("first"), "panic: not json".into()].into_iter().chain(trace);
        let config =
            to_pubsub(FILE_IN, &emulator, &format!("topic = 'logs-{{{{ service }}}}'\n{policy}"));
        let scratch = service(&config, &lines(input));
        let running = Service::start(&scratch).await;
        running
            .until("sink_held_events", expected)
            .await
            .until("component_discarded_events_total", 151 - expected)
            .await;
        running.until("sink_failing", u64::from(!policy.is_empty())).await;
        scratch.append("in.log", lines([event("last")]));
        arrive(&emulator, 2).await;
        running.until("sink_failing", 0).await;
        running.stop().await;

        let letters = if expected == 0 { dead_letters(&scratch) } else { shown(&scratch).await };
        let unroutable = letters.iter().find(|letter| letter["status"] == "UNROUTABLE").unwrap();
        assert_eq!(unroutable["event"]["message"], "panic: not json");
        restart_repeats_nothing(&scratch, &emulator, json!({ "message": "new", "service": "api" }))
            .await;
    }
}

#[tokio::test]
async fn a_request_of_rejected_lines_is_answered_and_the_server_goes_on() {
    for (policy, status) in [("", 400), ("on_failure = 'drop'", 400), (DEAD_LETTERS, 200)] {
        let emulator = emulator().await;
        emulator.set_faults(schema);
        let source = http_source("framing.method = 'newline_delimited'");
        let scratch = service(&to_pubsub(&source, &emulator, policy), "");
        let mut running = Service::start(&scratch).await;
        let client = client_of(&mut running.process, "in").await;
        client.post(lines(["bad"; 120])).await.assert(status, "");
        client.post("good").await.assert(200, "");
        running.until("sink_held_events", 0).await;
        running.stop().await;
        assert_eq!(published(&emulator), ["good"]);
    }
}

#[tokio::test]
async fn a_failing_tenant_is_held_through_a_kill_and_goes_out_by_itself() {
    for code in [Code::PermissionDenied, Code::Unavailable] {
        let emulator = Emulator::builder().every_queue_exists().start().await.unwrap();
        emulator.set_faults(refuse_tenant_a(code));
        let scratch =
            service(&from(FILE_IN, &to_tasks(emulator.address(), TENANTS)), &tenants(3600));
        let running = Service::start(&scratch).await;
        running.until("sink_held_events", 1200).await.until("sink_failing", 1).await;
        arrive(&emulator, 2400).await;
        let log = running.stop().await.stderr;
        assert_eq!(log.matches("jobs-a is failing").count(), 1, "{log}");
        restart_repeats_nothing(&scratch, &emulator, json!({ "message": "new", "tenant": "b" }))
            .await;
        Service::start(&scratch).await.process.stop(Signal::KILL).await;

        let running = Service::start(&scratch).await;
        running.until("sink_held_events", 1200).await;
        emulator.clear_faults();
        running.until("sink_held_events", 0).await.until("sink_failing", 0).await;
        running.stop().await;
        assert_eq!(arrivals(&emulator), 3601);
    }
}

#[tokio::test]
async fn a_sender_is_told_of_a_failing_tenant_and_the_others_are_served() {
    let emulator = Emulator::builder().every_queue_exists().start().await.unwrap();
    emulator.set_faults(refuse_tenant_a(Code::PermissionDenied));
    let source = http_source("decoding.codec = 'json'");
    let scratch = service(&from(&source, &to_tasks(emulator.address(), TENANTS)), "");
    let mut running = Service::start(&scratch).await;
    let client = client_of(&mut running.process, "in").await;
    let post =
        async |tenant| client.post(json!({ "message": "m", "tenant": tenant }).to_string()).await;
    assert!(!post("a").await.assert(503, "not available").body.contains("jobs-a"));
    post("b").await.assert(200, "");
    running.until("sink_failing", 1).await.until("sink_held_events", 0).await;
    emulator.clear_faults();
    while post("a").await.status != 200 {}
    running.stop().await.assert(0, &["grant it", "jobs-a has recovered"]);
}

#[tokio::test]
async fn an_outage_past_the_budget_holds_nothing_and_heals() {
    let emulator = emulator().await;
    emulator.set_faults(outage);
    let options = "http.url = 'https://worker.test/'\nrecovery = { max_backoff_secs = 0.1, max_attempts = 2 }";
    let scratch = service(&from(FILE_IN, &to_tasks(emulator.address(), options)), &tenants(30));
    let running = Service::start(&scratch).await;
    running.until("sink_failing", 1).await;
    let is_old = |line: &str| {
        line.starts_with("vector_sink_oldest_unsettled_seconds{") && line.contains("} 1.")
    };
    Page::when(&running.page, "an old event", |page| page.0.lines().any(is_old)).await;
    emulator.clear_faults();
    running.until("component_sent_events_total", 30).await.until("sink_failing", 0).await;
    assert!(!running.stop().await.assert(0, &["has recovered"]).stderr.contains("held"));
    restart_repeats_nothing(&scratch, &emulator, json!({ "message": "new" })).await;
}

#[tokio::test]
async fn rejections_in_a_row_are_counted_for_each_topic_in_the_order_of_events() {
    let emulator = Emulator::builder().every_topic_exists().faults(schema).start().await.unwrap();
    let event = |number: usize| {
        let is_bad = number.is_multiple_of(2) || number % 10 == 1;
        json!({ "message": if is_bad { "bad" } else { "good" }, "service": number % 2 })
    };
    let config = to_pubsub(FILE_IN, &emulator, "topic = 'logs-{{ service }}'\non_failure = 'drop'");
    let scratch = service(&config, &lines((0..2000).map(event)));
    let running = Service::start(&scratch).await;
    running
        .until("sink_held_events", 900)
        .await
        .until("component_discarded_events_total", 300)
        .await;
    running.until("sink_failing", 1).await.until("component_sent_events_total", 800).await;
    running.stop().await;
    restart_repeats_nothing(&scratch, &emulator, event(3)).await;
}

#[tokio::test]
async fn three_hundred_stuck_keys_do_not_block_a_healthy_one() {
    let emulator = emulator().await;
    emulator.set_faults(|call| outage(call).filter(|_| call.ordering_key() != Some("300")));
    let input = lines((0..400).map(|it| json!({ "message": it.to_string(), "key": it.min(300) })));
    let config =
        to_pubsub(FILE_IN, &emulator, &format!("{KEYED}\nrequest.retry_max_duration_secs = 1"));
    let scratch = service(&config, &input);
    let running = Service::start(&scratch).await;
    arrive(&emulator, 100).await;
    assert_eq!(published(&emulator), numbers(300..400));
    emulator.clear_faults();
    arrive(&emulator, 400).await;
    running.stop().await;
    restart_repeats_nothing(&scratch, &emulator, json!({ "message": "new" })).await;
}

#[tokio::test]
async fn a_full_store_slows_the_source_and_loses_nothing() {
    let emulator = Emulator::builder().every_topic_exists().start().await.unwrap();
    emulator.set_faults(refuse_tenant_a(Code::PermissionDenied));
    let options = "topic = 'logs-{{ tenant }}'\nordering_key = 'k'\nhold.max_size = 4096
        max_in_flight_messages = 100";
    let scratch = service(&to_pubsub(FILE_IN, &emulator, options), &tenants(9000));
    let mut running = Service::start(&scratch).await;
    running.process.logs("the store of held events is full").await;
    assert!(arrivals(&emulator) < 3000);
    emulator.clear_faults();
    arrive(&emulator, 9000).await;
    running.stop().await;
    let tenant = emulator.messages_in("projects/demo/topics/logs-a");
    assert!(tenant.iter().map(|it| &it.data).eq(numbers(0..9000).iter().step_by(3)));
    assert_eq!(arrivals(&emulator), 9000);
}

#[tokio::test]
async fn under_fail_a_restart_tries_the_event_before_anything_behind_it() {
    let flaws = [json!({ "message": "bad" }), json!({ "note": "x".repeat(1101) })];
    for (flaw, buffer) in flaws.iter().flat_map(|flaw| [(flaw, ""), (flaw, DISK)]) {
        let emulator = emulator().await;
        emulator.set_faults(schema);
        let options = format!("attributes.note = '{{{{ note }}}}'\non_failure = 'fail'\n{buffer}");
        let scratch = service(&to_pubsub(FILE_IN, &emulator, &options), &keyed(flaw));
        scratch.start().exit().await.assert(1, &["was not delivered"]);
        let first_run = arrivals(&emulator);
        for _ in 0..2 {
            scratch.start().exit().await.assert(1, &["was not delivered"]);
        }
        assert_eq!(arrivals(&emulator), first_run, "{flaw:.20} {buffer}");
        assert!(!scratch.path("hold").exists());
    }
}

#[tokio::test]
async fn a_finite_run_holds_only_in_a_named_directory_and_says_so_by_its_status() {
    let emulator = emulator().await;
    emulator.set_faults(schema);
    let config = to_pubsub(TEXT_IN, &emulator, "");
    let scratch = Scratch::new(&config);
    scratch.run("a\nbad\nb\n").await.assert(1, &["1 events were not delivered, and are held"]);
    scratch.run("c\n").await.assert(0, &["1 events are held"]);
    assert_eq!(published(&emulator), ["a", "b", "c"]);

    scratch.configure(&config.replace("sinks.out", "sinks.renamed"));
    scratch.run("").await.assert(0, &["1 events are held in", "no sink has that store"]);
    scratch.write("pipeline.toml", &config);
    scratch.run("bad\n").await.assert(1, &["stopped because line 1 was not delivered"]);
    scratch.write("pipeline.toml", format!("data_dir = 'absent'\n{config}"));
    scratch.run("bad\n").await.assert(1, &["events cannot be held", "stopped because line 1"]);
}

#[tokio::test]
async fn a_secret_reaches_neither_the_store_nor_a_command_and_a_retry_has_its_new_value() {
    let emulator = emulator().await;
    emulator.set_faults(|call| {
        let url = call.task.as_ref()?.url();
        Some(Fault::refuse(Code::InvalidArgument, format!("Not {url}.")))
    });
    let options = "http.url = 'https://worker.test/{{ id }}?key=SECRET[s.key]'
        [secret.s]\ntype = 'directory'\npath = '.'";
    let scratch = Scratch::new(&to_tasks(emulator.address(), options));
    scratch.write("key", "hunter2222");
    scratch.run(lines([json!({ "message": "m", "id": 1 })])).await.assert(1, &["are held"]);
    let files = fs::read_dir(scratch.path("hold/out")).unwrap();
    let stored = files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect::<Vec<_>>();
    let (list, show) = (held(&scratch, "list", &[]).await, held(&scratch, "show", &[]).await);
    for text in [&*String::from_utf8_lossy(&stored), &list.stdout, &show.stdout] {
        assert!(text.contains("SECRET[s.key]") && !text.contains("hunter"), "{text}");
    }
    emulator.clear_faults();
    scratch.write("key", "hunter333333");
    held(&scratch, "retry", &[]).await.assert(0, &[]);
    assert_eq!(emulator.tasks()[0].url(), "https://worker.test/1?key=hunter333333");
}

#[tokio::test]
async fn a_successor_takes_over_the_store_and_a_retry_has_its_config() {
    let emulator = emulator().await;
    let config = to_pubsub(FILE_IN, &emulator, KEYED);
    let scratch = service(&config, &keyed(&json!({ "note": "x".repeat(1101) })));
    let mut running = Service::start(&scratch).await;
    running.until("sink_held_events", 50).await;
    let corrected = format!("{EXPORTER}{}", config.replace("attributes.note", "#"));
    crate::reloads::reload(&mut running.process, &scratch, &corrected, 1).await;
    scratch.append("in.log", lines([json!({ "message": "1000", "key": 0 })]));
    running.until("sink_held_events", 51).await;
    held(&scratch, "retry", &["--sink", "out"]).await.assert(0, &[]);
    running.stop().await;
    assert_eq!(on_key(&emulator, "0"), Vec::from_iter(numbers(0..1001).into_iter().step_by(10)));
    assert_eq!(arrivals(&emulator), 1001);
}

#[tokio::test]
async fn a_retry_just_after_a_reload_waits_for_the_successor() {
    let emulator = emulator().await;
    // The predecessor spends its grace on this key.
    emulator.set_faults(|call| outage(call).filter(|_| call.ordering_key() == Some("1")));
    let config = to_pubsub(FILE_IN, &emulator, KEYED);
    let scratch = service(&config, &keyed(&json!({ "note": "x".repeat(1101) })));
    let mut running = Service::start(&scratch).await;
    running.until("sink_held_events", 50).await;
    let corrected = format!("{EXPORTER}{}", config.replace("attributes.note", "#"));
    crate::reloads::reload(&mut running.process, &scratch, &corrected, 1).await;
    held(&scratch, "retry", &["1"]).await.assert(0, &[]);
    assert_eq!(on_key(&emulator, "0").len(), 100);
    emulator.clear_faults();
    running.stop().await;
}
