//! The options of `gcp_cloud_tasks`, from the config to what is stored.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use vector_gcp_tasks::TaskId;

use crate::{
    pipelines::{QUEUE, assert_refused, emulator, lines, outage, to_tasks},
    support::Scratch,
};

const URL: &str = "http.url = 'https://worker.test/'";

#[tokio::test]
async fn options_and_events_shape_the_task() {
    let event = json!({ "message": "hi", "id": 7, "app": "api", "at": "2020-01-01T00:00:00+01:00", "unix": 1.5 });
    let cases = [
        (
            "http.url = 'https://worker.test/orders/{{ id }}?app={{ app }}'
            http.headers = { X-App = '{{ app }}', X-Absent = '{{ absent }}', X-Key = 'fixed' }
            http.oidc_token = { service_account_email = 'a@demo.test', audience = 'worker' }
            task_id = '{{ id }}'\nschedule_time_field = 'at'\nschedule_delay_secs = 60\ndispatch_deadline_secs = 15",
            json!({
                "name": format!("{QUEUE}/tasks/{}", TaskId::of("7").as_str()), "method": "POST", "body": "hi",
                "url": "https://worker.test/orders/7?app=api",
                "headers": { "Content-Type": "text/plain", "X-App": "api", "X-Key": "fixed" },
                "oidc_token": { "service_account_email": "a@demo.test", "audience": "worker" },
                "schedule_time": "2019-12-31T23:01:00Z", "dispatch_deadline_secs": 15,
            }),
        ),
        (
            "http.url = 'https://worker.test/'\nhttp.method = 'GET'\nschedule_time_field = 'unix'
            http.oauth_token = { service_account_email = 'a@demo.test', scope = 'all' }",
            json!({
                "method": "GET", "body": "", "headers": null, "schedule_time": "1970-01-01T00:00:01.500Z",
                "oauth_token": { "service_account_email": "a@demo.test", "scope": "all" },
            }),
        ),
        (
            "queue = 'jobs-{{ absent }}'\nfallback_queue = 'jobs'\nschedule_time_field = 'absent'
            app_engine = { relative_uri = '/do/{{ id }}', method = 'PUT', headers.content-type = 'a/b', routing = { service = '{{ app }}', version = 'v1', instance = '0' } }",
            json!({
                "queue": QUEUE, "method": "PUT", "relative_uri": "/do/7", "headers": { "content-type": "a/b" },
                "service": "api", "version": "v1", "instance": "0", "body": "hi", "schedule_time": null,
            }),
        ),
        (
            "http.url = 'https://{{ app }}.test/'\ndangerously_allow_unconfined_template_resolution = true",
            json!({ "url": "https://api.test/" }),
        ),
    ];
    for (options, expected) in cases {
        let emulator = emulator().await;
        Scratch::new(&to_tasks(emulator.address(), options))
            .run(lines([&event]))
            .await
            .assert(0, &[]);
        let task = json!(emulator.tasks()[0]);
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&task[field], value, "{field} of {task}");
        }
    }
}

#[tokio::test]
async fn a_delay_alone_counts_from_now() {
    let (emulator, before) = (emulator().await, Utc::now());
    let config = to_tasks(emulator.address(), &format!("{URL}\nschedule_delay_secs = 3600"));
    Scratch::new(&config).run("{\"message\":\"a\"}").await.assert(0, &[]);
    let delayed = emulator.tasks()[0].schedule_time.unwrap() - TimeDelta::hours(1);
    assert!((before..=Utc::now()).contains(&delayed));
}

#[tokio::test]
async fn a_value_stays_data_or_fails_alone() {
    let emulator = emulator().await;
    let options = "http.url = 'https://worker.test/a/{{ path }}/b?q={{ path }}'
        http.headers.X-User = '{{ user }}'\nschedule_time_field = 'at'\ntask_id = '{{ id }}'\non_failure = 'drop'";
    let cases: [(&str, Value, &str); 7] = [
        ("path", "..".into(), "structure of the path"),
        ("path", Value::Null, "no value for"),
        ("user", "ann\r\nX-Admin: yes".into(), "line break"),
        ("at", "2999-01-01T00:00:00Z".into(), "30 days"),
        ("at", "soon".into(), "RFC 3339"),
        ("id", "".into(), "`task_id`"),
        ("message", "x".repeat(1 << 20).into(), "the limit is 1048576"),
    ];
    let good =
        json!({ "message": "m", "id": 1, "path": "a/b?c=d#e\r\n@other.test", "user": "ann" });
    let bad = cases.iter().map(|(field, value, _)| {
        let mut event = good.clone();
        event[field] = value.clone();
        event
    });
    let ended = Scratch::new(&to_tasks(emulator.address(), options))
        .run(lines(bad.chain([good.clone()])))
        .await;
    ended.assert(0, &cases.map(|(_, _, reason)| reason));
    assert!(!ended.stderr.contains("X-Admin"));

    let [task] = &emulator.tasks()[..] else { panic!("{:?}", emulator.counters()) };
    let value = "a%2Fb%3Fc%3Dd%23e%0D%0A%40other.test";
    assert_eq!(task.url(), format!("https://worker.test/a/{value}/b?q={value}"));
    assert_eq!(json!(task.headers), json!({ "Content-Type": "text/plain", "X-User": "ann" }));
}

#[tokio::test]
async fn a_mistyped_queue_and_an_outage_each_spend_their_own_budget() {
    let emulator = emulator().await;
    let options = format!(
        "queue = 'jbos'\n{URL}\non_failure = 'drop'\nrequest.timeout_secs = 30\nmax_in_flight_tasks = 1\nchannel_pool_size = 2
        not_found_recovery = {{ max_attempts = 2, max_backoff_secs = 0.001 }}
        recovery = {{ max_attempts = 4, initial_backoff_secs = 0.001 }}"
    );
    let scratch = Scratch::new(&to_tasks(emulator.address(), &options));
    let event = "{\"message\":\"a\"}";
    scratch.run(event).await.assert(1, &["queues/jbos", "attempts: 2", "not_found_recovery"]);
    emulator.set_faults(outage);
    scratch.run(event).await.assert(1, &["attempts: 4", "UNAVAILABLE"]);
}

#[tokio::test]
async fn a_header_that_cloud_tasks_replaces_is_warned_of() {
    let emulator = emulator().await;
    let options = format!(
        "{URL}\nhttp.headers.authorization = 'x'\nhttp.oidc_token.service_account_email = 'a@demo.test'"
    );
    let ended = Scratch::new(&to_tasks(emulator.address(), &options)).run("").await;
    ended.assert(0, &["`authorization` has no effect"]);
}

#[tokio::test]
async fn options_that_cannot_work_are_refused_at_load() {
    let emulator = emulator().await;
    let with = |options: &str| to_tasks(emulator.address(), options);
    let with_url = |options: &str| with(&format!("{options}\n{URL}"));
    let token = "http.oidc_token.service_account_email = 'a@demo.test'";
    assert_refused([
        (with(""), "exactly one of"),
        (with_url("app_engine.relative_uri = '/'"), "exactly one of"),
        (with("http.url = 'https://{{ host }}/'"), "fixed scheme and host"),
        (with(&format!("http.url = 'http://worker.test/'\n{token}")), "needs an `https://`"),
        (with_url(&format!("{token}\n{}", token.replace("oidc", "oauth"))), "one token"),
        (with_url("http.headers.Host = 'other.test'"), "set by Cloud Tasks"),
        (with_url("queue = 'my_jobs'"), "not a queue id"),
        (with_url("schedule_delay_secs = 2592001"), "30 days"),
        (with_url("dispatch_deadline_secs = 14"), "15 to 1800"),
        (with_url("request.timeout_secs = 31"), "at most 30"),
        (with_url("request.rate_limit_num = 10"), "pacing belongs to the queue"),
    ])
    .await;
}
