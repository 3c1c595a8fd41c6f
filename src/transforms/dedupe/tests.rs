use std::collections::BTreeSet;

use serde_json::{Value, json};
use vector_gcp_event::Fault;

use super::{super::fixture::Fixture, TYPE};

fn dedupe(more: &str) -> Fixture {
    Fixture::new(TYPE, &format!("fields.match = ['id']\n{more}"))
}

fn ids(ids: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Value> {
    ids.into_iter().map(|id| json!({"id": id}))
}

#[test]
fn the_retry_of_a_failed_event_passes_and_that_of_a_delivered_one_does_not() {
    let mut dedupe = dedupe("");
    let mut first = dedupe.request(ids(0..300));
    dedupe.settle("id", |id| id.as_u64() >= Some(2));
    assert_eq!(first.verdict().unwrap().failed(), 298);

    let mut retry = dedupe.request(ids(0..300));
    assert_eq!(dedupe.deliver("id"), Value::from_iter(2..300));
    assert_eq!(retry.failures(), []);
    dedupe.request(ids(0..300));
    assert_eq!(dedupe.deliver("id"), json!([]));
}

#[test]
fn a_duplicate_of_an_unsettled_event_is_acknowledged_only_with_it() {
    let mut dedupe = dedupe("");
    dedupe.request(ids([1]));
    let unsettled = std::mem::take(&mut dedupe.emitted);
    let mut early = dedupe.request(ids([1]));
    assert_eq!(dedupe.deliver("id"), json!([]));
    assert_eq!(early.verdict(), None);
    dedupe.emitted = unsettled;
    dedupe.deliver("id");
    assert_eq!(early.failures(), []);
}

#[test]
fn an_early_retry_is_asked_for_again_if_the_first_copy_fails() {
    let mut dedupe = dedupe("");
    let (mut first, mut early) = (dedupe.request(ids([1])), dedupe.request(ids([2, 1])));
    assert_eq!(dedupe.settle("id", |id| id == 1), json!([1, 2]));
    assert_eq!(first.failures(), [(0, Fault::Rejected)]);
    assert_eq!(early.failures(), [(1, Fault::Duplicate)]);
    dedupe.request(ids([2, 1]));
    assert_eq!(dedupe.deliver("id"), json!([1]));
}

#[test]
fn an_interruption_reaches_both_copies_and_is_forgotten() {
    let mut dedupe = dedupe("");
    let sent = [dedupe.send(ids([1])), dedupe.send(ids([1]))];
    dedupe.emitted.clear();
    assert_eq!(sent.map(|mut sent| sent.verdict().unwrap().interrupted), [true, true]);
    dedupe.send(ids([1]));
    assert_eq!(dedupe.deliver("id"), json!([1]));
}

#[test]
fn a_stream_does_not_share_the_failure_of_a_client() {
    let mut dedupe = dedupe("");
    dedupe.request(ids([1]));
    let clients = std::mem::take(&mut dedupe.emitted);
    let mut stream = dedupe.send(ids([1]));
    assert_eq!(dedupe.deliver("id"), json!([1]));
    drop(clients);
    assert_eq!(stream.failures(), []);
}

#[test]
fn what_waits_for_a_stalled_sink_is_bounded() {
    let mut dedupe = dedupe("");
    let mut stalled = Vec::new();
    for _ in 0..270_000 {
        dedupe.send(ids([1]));
        stalled.extend(dedupe.emitted.pop_if(|batch| !batch.events.is_empty()));
        dedupe.deliver("id");
    }
    assert_eq!(stalled.len(), 270_000 - (1 << 18) - 1);
}

#[test]
fn age_counts_from_the_event_that_passed_or_from_the_last_duplicate() {
    for (refreshes, expected) in [(false, [1, 0, 1, 1]), (true, [1, 0, 0, 1])] {
        let settings = format!("{{ max_age_ms = 100, refresh_on_drop = {refreshes} }}");
        let mut dedupe = dedupe(&format!("time_settings = {settings}"));
        let passed = [0, 99, 1, 100].map(|millis| {
            dedupe.wait(millis);
            dedupe.send(ids([1]));
            dedupe.deliver("id").as_array().unwrap().len()
        });
        assert_eq!(passed, expected);
    }
}

#[test]
fn whatever_the_order_of_verdicts_an_acknowledged_event_has_been_delivered() {
    for seed in 0..200 {
        let (mut dedupe, mut random) =
            (dedupe("cache.num_events = 6"), fastrand::Rng::with_seed(seed));
        let (mut open, mut unsettled, mut delivered) = (Vec::new(), Vec::new(), BTreeSet::new());
        for step in 0..100 {
            if step < 50 {
                let id = random.u32(0..12);
                let send = if random.bool() { Fixture::send } else { Fixture::request };
                open.push((id, send(&mut dedupe, [json!({"id": id}), json!({"id": id / 2})])));
                unsettled.append(&mut dedupe.emitted);
            }
            if !unsettled.is_empty() && (step >= 50 || random.bool()) {
                dedupe.emitted.push(unsettled.swap_remove(random.usize(..unsettled.len())));
                let bad = random.u64(0..12);
                let sent = dedupe.settle("id", |id| id.as_u64() > Some(bad));
                let sent = sent.as_array().unwrap().iter().filter_map(Value::as_u64);
                delivered.extend(sent.filter(|id| *id <= bad));
            }
            open.retain_mut(|(id, sent)| {
                let verdict = sent.verdict();
                if verdict.as_ref().is_some_and(|verdict| verdict.is_delivered()) {
                    assert!([*id, *id / 2].iter().all(|id| delivered.contains(&u64::from(*id))));
                }
                verdict.is_none()
            });
        }
        assert!(open.is_empty());
    }
}
