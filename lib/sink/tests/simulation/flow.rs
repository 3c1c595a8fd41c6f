//! When things happen: the promises about time, each in a scenario of its own.

use std::time::Duration;

use vector_gcp_sink::{RateLimit, RefusalKind};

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
