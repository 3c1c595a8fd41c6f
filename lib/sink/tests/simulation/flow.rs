//! When things happen: the promises about time, each in a scenario of its own.

use std::time::Duration;

use vector_gcp_sink::{Batching, Budget, Caps, Concurrency, RateLimit, RefusalKind};

use crate::{
    rules,
    run::{History, run},
    scenario::{Flaw, Policy, Scenario},
};

fn checked(scenario: &Scenario) -> History {
    let history = run(scenario);
    rules::check(scenario, &history).unwrap();
    history
}

fn last_stored(history: &History, topic: &str) -> Duration {
    history
        .stored
        .iter()
        .filter(|(_, stored_in, _)| stored_in == topic)
        .map(|(.., at)| *at)
        .max()
        .unwrap()
}

#[test]
fn a_slow_or_missing_topic_holds_up_no_other() {
    let mut scenario =
        Scenario::calm(3000, |id| (format!("t{}", id % 3), format!("k{}", id % 1000)));
    scenario.slow_topic = Some("t0".into());
    scenario.absences.push(("t1".into(), 0..100_000, false));
    let history = checked(&scenario);
    assert!(last_stored(&history, "t2") < Duration::from_secs(2));
    assert_eq!(history.totals.delivered, 3000);
}

#[test]
fn a_partial_batch_waits_for_its_timeout_unless_the_cap_is_full_or_input_ends() {
    let mut scenario = Scenario::calm(400, |_| ("t".into(), String::new()));
    (scenario.settings.batching.max_records, scenario.settings.batching.max_bytes) =
        (1000, 1 << 20);
    assert_eq!(checked(&scenario).calls[0].began, Duration::from_millis(10));

    scenario.settings.batching.linger = Duration::from_secs(3600);
    scenario.settings.caps.records = 150;
    let history = checked(&scenario);
    assert_eq!(history.calls[0].ids.len(), 150);
    assert!(last_stored(&history, "t") < Duration::from_secs(1));
}

#[test]
fn a_busy_key_keeps_filling_its_next_batch() {
    let mut scenario = Scenario::calm(400, |_| ("t".into(), "k".into()));
    (scenario.settings.batching.max_records, scenario.settings.batching.max_keyed_bytes) =
        (1000, 1 << 20);
    scenario.slow_topic = Some("t".into());
    assert_eq!(checked(&scenario).calls.len(), 2);
}

#[test]
fn an_outage_costs_few_calls_however_many_keys_wait() {
    let mut scenario = Scenario::calm(10_000, |id| ("t".into(), id.to_string()));
    scenario.absences.push(("t".into(), 0..600_000, false));
    let history = checked(&scenario);
    let minute = Duration::from_secs(500)..Duration::from_secs(560);
    assert!(history.calls.iter().filter(|call| minute.contains(&call.began)).count() < 1000);
    assert_eq!(history.totals.delivered, 10_000);
}

#[test]
fn concurrency_starts_full_and_falls_under_pushback() {
    let mut scenario = Scenario::calm(3000, |id| ("t".into(), id.to_string()));
    (scenario.latency_millis, scenario.failure_rate) = (500..501, 0.8);
    let calls = checked(&scenario).calls;
    assert_eq!(calls[31].beside.len(), 31);
    let later = &calls[1000..2000];
    assert!(later.iter().any(|call| call.answer == Some(Err(RefusalKind::Overloaded))));
    assert!(later.iter().all(|call| call.beside.len() < 16));
}

#[test]
fn a_rate_limit_spaces_calls() {
    let mut scenario = Scenario::calm(100, |id| ("t".into(), id.to_string()));
    scenario.settings.concurrency.rate =
        Some(RateLimit { calls: 10, period: Duration::from_secs(1) });
    let calls = checked(&scenario).calls;
    assert!(
        (10..100)
            .step_by(10)
            .all(|index| calls[index].began >= calls[index - 10].began + Duration::from_secs(1))
    );
    assert!(calls[99].began < Duration::from_secs(10));
}

#[test]
fn a_wholesale_refusal_fails_the_sink_with_the_last_record_unhandled() {
    let mut scenario = Scenario::calm(100, |_| ("t".into(), "k".into()));
    scenario.records.iter_mut().for_each(|record| record.flaw = Some(Flaw::Poison));
    (scenario.policy, scenario.settings.max_consecutive_rejections) = (Policy::Handle, 5);
    let history = checked(&scenario);
    assert_eq!(history.handled, [0, 1, 2, 3]);
    assert!(history.end.unwrap().unwrap_err().to_string().contains("max_consecutive_rejections"));
}

fn began_secs(history: &History) -> Vec<u64> {
    history.calls.iter().map(|call| call.began.as_secs()).collect()
}

#[test]
fn a_retry_waits_as_long_as_the_service_asks_up_to_a_minute() {
    let mut scenario = Scenario::calm(1, |_| ("t".into(), String::new()));
    let asking = |secs| (RefusalKind::Overloaded, Some(Duration::from_secs(secs)));
    scenario.script = vec![asking(7), asking(u64::MAX)];
    assert_eq!(began_secs(&checked(&scenario)), [0, 7, 67]);
}

#[test]
fn a_call_that_was_never_processed_costs_no_attempt_and_cannot_spin() {
    let mut scenario = Scenario::calm(1, |_| ("t".into(), String::new()));
    scenario.settings.transient = Budget::from_millis(100, 100, 1);
    scenario.script = vec![(RefusalKind::Unprocessed, None); 5];
    let history = checked(&scenario);
    assert_eq!((history.totals.delivered, began_secs(&history)), (1, vec![0; 6]));

    scenario.script = vec![(RefusalKind::Unprocessed, None); 1000];
    let history = checked(&scenario);
    assert_eq!(history.calls.len(), 18);
    assert!((7..14).contains(&history.calls[17].began.as_secs()));
    assert!(history.end.unwrap().is_err());
}

/// 80 MB of 10 KB records, under Pub/Sub's defaults, on 4 Mbit/s.
fn slow_uplink(place: impl Fn(usize) -> (String, String)) -> Scenario {
    let mut scenario = Scenario::calm(8000, place);
    scenario.records.iter_mut().for_each(|record| record.bytes = 10_000);
    let settings = &mut scenario.settings;
    settings.format.max_request_bytes = 10_000_000;
    settings.batching = Batching {
        max_records: 1000,
        max_bytes: 10_000_000,
        max_keyed_bytes: 1_000_000,
        linger: Duration::from_secs(1),
    };
    settings.caps = Caps { records: 50_000, bytes: 64 << 20 };
    settings.concurrency = Concurrency { total: 1600, per_destination: 4..=256, rate: None };
    (scenario.latency_millis, scenario.uplink) = (50..100, Some((500_000, Duration::MAX)));
    scenario
}

#[test]
fn a_slow_uplink_costs_about_one_timeout() {
    for (topics, keys) in [(1, 0), (1, 1), (1, 64), (1, 1000), (7, 0), (100, 0), (7, 20)] {
        let key = |id| if keys == 0 { String::new() } else { format!("k{}", id % keys) };
        let history = checked(&slow_uplink(|id| (format!("t{}", id % topics), key(id))));
        let took = history.stored.last().unwrap().2.as_secs();
        assert_eq!(history.totals.delivered, 8000);
        assert!((160..=230).contains(&took), "{topics} topics, {keys} keys: {took} s");
    }
}

#[test]
fn requests_and_concurrency_recover_with_the_uplink() {
    let mut scenario = slow_uplink(|_| ("t".into(), String::new()));
    scenario.settings.batching.max_bytes = 1_000_000;
    scenario.uplink = Some((1000, Duration::from_secs(150)));
    let history = checked(&scenario);
    let (slow, fast): (Vec<_>, Vec<_>) = (history.calls.iter())
        .filter(|call| call.began.as_secs() > 125)
        .partition(|call| call.began.as_secs() < 150);
    assert!(slow.len() < 10 && slow.iter().all(|call| call.bytes <= 100_000));
    assert!(fast.iter().any(|call| call.ids.len() == 99 && call.beside.len() > 16));
    assert!(last_stored(&history, "t") < Duration::from_secs(190));
}

#[test]
fn a_topic_that_never_answers_leaves_the_uplink_to_the_others() {
    let mut scenario = Scenario::calm(6000, |id| (format!("t{}", id % 2), String::new()));
    scenario.settings.timeout = Duration::from_millis(300);
    scenario.silent_topic = Some(("t0".into(), Duration::from_secs(600)));
    let history = checked(&scenario);
    assert!(last_stored(&history, "t1") < Duration::from_secs(2));
    assert_eq!(history.totals.delivered, 6000);
}
