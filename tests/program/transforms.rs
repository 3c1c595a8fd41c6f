//! The transforms that remember events, among real senders, sinks, stops and reloads.

use rustix::process::Signal;

use crate::{client::client_of, support::Scratch};

const JOIN: &str = "type = 'reduce'\nmerge_strategies.message = 'concat'";

/// `http_server`, then the transform, then a console that fails an event without a `message`.
fn pipeline(transform: &str, sink: &str) -> String {
    format!(
        "[sources.in]\ntype = 'http_server'\naddress = '127.0.0.1:0'\ndecoding.codec = 'json'\n\
         [transforms.it]\ninputs = ['in']\n{transform}\n\
         [sinks.out]\ntype = 'console'\ninputs = ['it']\nencoding.codec = 'text'\n{sink}"
    )
}

#[tokio::test]
async fn clients_of_one_group_are_answered_when_it_is_delivered() {
    let scratch = Scratch::new(&pipeline(&format!("{JOIN}\nmax_events = 2"), ""));
    let mut process = scratch.start();
    let (one, two) = (client_of(&mut process, "in").await, client_of(&mut process, "in").await);
    for (body, status) in [("{}", 400), (r#"{"message":"a"}"#, 200)] {
        let answers = tokio::join!(one.post(body), two.post(body));
        answers.0.assert(status, "");
        answers.1.assert(status, "");
    }
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &[]).stdout, "a a\n");
}

#[tokio::test]
async fn without_acknowledgements_one_client_fills_groups_that_a_reload_and_a_stop_end() {
    let config = |more| pipeline(&format!("{JOIN}\n{more}"), "acknowledgements = false");
    let scratch = Scratch::new(&config("expire_after_ms = 600000"));
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    let post = async |text| {
        client.post(format!(r#"{{"message":"{text}"}}"#)).await.assert(200, "");
    };
    post("a").await;
    post("b").await;
    scratch.configure(&config("expire_after_ms = 700000"));
    process.signal(Signal::HUP);
    process.prints("a b\n").await;
    post("c").await;
    post("d").await;
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &[]).stdout, "a b\nc d\n");
}

#[tokio::test]
async fn a_repaired_event_is_no_duplicate_of_the_one_that_failed() {
    let scratch = Scratch::new(&pipeline("type = 'dedupe'\nfields.match = ['id']", ""));
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    client.post(r#"[{"id":1,"message":"one"},{"id":2}]"#).await.assert(400, "");
    let repaired = r#"[{"id":1,"message":"one"},{"id":2,"message":"two"}]"#;
    client.post(repaired).await.assert(200, "");
    client.post(repaired).await.assert(200, "");
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &[]).stdout, "one\ntwo\n");
}

#[tokio::test]
async fn each_unit_test_has_fresh_state_and_ends_its_groups_from_first_to_last() {
    let test = |name| {
        format!(
            "[[tests]]\nname = '{name}'\n\
             inputs = [{{ insert_at = 'once', value = 'a' }}, {{ insert_at = 'once', value = 'a' }}, \
             {{ insert_at = 'once', value = 'b' }}]\n\
             outputs = [{{ extract_from = 'last', expected_event_count = 1, \
             conditions = ['.message == \"a b\"'] }}]\n"
        )
    };
    let scratch = Scratch::new(&format!(
        "[transforms.last]\ninputs = ['first']\n{JOIN}\n[transforms.first]\ninputs = ['once']\n{JOIN}\n\
         [transforms.once]\ntype = 'dedupe'\ninputs = ['in']\nfields.match = ['message']\n{}{}",
        test("one"),
        test("two")
    ));
    scratch.spawn(&["test", "pipeline.toml"]).finish().await.assert(0, &[]);
}

#[tokio::test]
async fn a_mistake_in_a_transform_is_shown_with_its_line() {
    let route = "{ name = 'a', condition = 'true' }";
    for (transform, problem) in [
        (format!("type = 'exclusive_route'\nroutes = [{route}, {route}]"), "an earlier route"),
        ("type = 'sample'\nratio = 0".into(), "above 0"),
        ("type = 'throttle'\nthreshold = 0\nwindow_secs = 1".into(), "threshold = 0"),
        ("type = 'dedupe'\nfields.match = []".into(), "no field to compare"),
        ("type = 'reduce'\nmerge_strategies.'a.b[0]' = 'sum'".into(), "the whole array"),
    ] {
        Scratch::new(&pipeline(&transform, "")).run("").await.assert(78, &[problem, "toml:9"]);
    }
}

#[tokio::test]
async fn a_component_that_only_vector_has_is_shown_how_to_stay_in_front() {
    let ended = Scratch::new(&pipeline("type = 'lua'", "")).run("").await;
    ended.assert(78, &["no transform of type `lua`", "type = \"vector\"", "inputs = [\"it\"]"]);
}
