use serde_json::{Value, json};
use vector_gcp_event::Fault;

use super::{super::fixture::Fixture, TYPE};

fn reduce(more: &str) -> Fixture {
    Fixture::new(TYPE, &format!("group_by = ['k']\n{more}"))
}

/// An event for each letter, which is its key. A capital has `end`.
fn events(keys: &str) -> impl Iterator<Item = Value> {
    keys.chars()
        .map(|key| json!({"k": key.to_ascii_lowercase(), "n": 1, "end": key.is_uppercase()}))
}

#[test]
fn a_batch_is_acknowledged_only_when_every_group_that_it_fed_is_delivered() {
    let mut reduce = reduce("ends_when = '.end == true'");
    let (mut first, mut second) = (reduce.send(events("ab")), reduce.send(events("aA")));
    assert_eq!(second.verdict(), None);
    assert_eq!(reduce.deliver("n"), json!([3]));
    assert_eq!((first.verdict(), second.failures()), (None, vec![]));
    reduce.finish();
    assert_eq!(first.verdict(), None);
    assert_eq!(reduce.deliver("k"), json!(["b"]));
    assert_eq!(first.failures(), []);
}

#[test]
fn every_event_of_a_failed_group_fails_at_its_own_position() {
    let mut reduce = reduce("ends_when = '.end == true'");
    let (mut first, mut second) = (reduce.request(events("abba")), reduce.request(events("BA")));
    reduce.settle("k", |key| key == "a");
    assert_eq!(first.failures(), [(0, Fault::Rejected), (3, Fault::Rejected)]);
    assert_eq!(second.failures(), [(1, Fault::Rejected)]);
}

#[test]
fn groups_expire_when_idle_and_leave_in_the_order_in_which_they_began() {
    let mut reduce = reduce("expire_after_ms = 5000");
    reduce.send(events("zyxwvuts"));
    reduce.wait(4999);
    reduce.send(events("x"));
    assert_eq!(reduce.deliver("k"), json!([]));
    reduce.wait(1);
    assert_eq!(reduce.deliver("k"), json!(["z", "y", "w", "v", "u", "t", "s"]));
    reduce.wait(4999);
    assert_eq!(reduce.deliver("n"), json!([2]));
}

/// The sizes of the results when one group gets an event a second for 70 s.
fn busy(mut reduce: Fixture, send: impl Fn(&mut Fixture)) -> Value {
    for _ in 0..70 {
        send(&mut reduce);
        reduce.wait(1000);
    }
    reduce.deliver("n")
}

#[test]
fn a_busy_group_ends_by_its_age_or_because_a_sender_waits() {
    let send = |reduce: &mut Fixture| drop(reduce.send(events("a")));
    assert_eq!(busy(reduce(""), send), json!([]));
    assert_eq!(busy(reduce("end_every_period_ms = 20000"), send), json!([20, 20, 20]));
    let request = |reduce: &mut Fixture| drop(reduce.request(events("a")));
    assert_eq!(busy(reduce("flush_period_ms = 600000"), request), json!([30, 30]));
}

#[test]
fn a_group_ends_at_its_size_and_a_replaced_value_does_not_count() {
    let text = "x".repeat(1 << 20);
    for (strategy, sizes) in [("concat", json!([4, 4, 1])), ("retain", json!([9]))] {
        let mut reduce = reduce(&format!("merge_strategies.text = '{strategy}'"));
        reduce.send((0..9).map(|_| json!({"n": 1, "text": text})));
        reduce.finish();
        assert_eq!(reduce.deliver("n"), sizes);
    }
}

#[test]
fn the_oldest_groups_end_early_when_all_hold_too_much() {
    let (mut reduce, text) = (reduce(""), "x".repeat(1 << 20));
    (0..130).for_each(|key| drop(reduce.send([json!({"k": key, "text": text})])));
    assert_eq!(reduce.deliver("k"), Value::from_iter(0..17));
    reduce.finish();
    assert_eq!(reduce.deliver("k"), Value::from_iter(17..130));
}

#[test]
fn a_group_counts_a_million_events_but_does_not_owe_batches_without_end() {
    let mut reduce = Fixture::new(TYPE, "");
    (0..1000).for_each(|_| drop(reduce.send((0..1000).map(|_| json!({})))));
    assert!(reduce.emitted.is_empty());
    (0..530_000).for_each(|_| drop(reduce.send([json!({})])));
    assert_eq!(reduce.deliver(""), json!([{}]));
}

#[test]
fn a_sum_does_not_wrap_and_unique_items_keep_their_order() {
    let mut reduce = reduce("merge_strategies.tags = 'flat_unique'");
    reduce.send([
        json!({"n": i64::MAX, "tags": ["z", "a"], "user": null}),
        json!({"n": i64::MAX, "tags": {"x": "m", "y": "z"}, "user": {"id": "u"}}),
    ]);
    reduce.finish();
    let result = json!({"n": 2.0 * i64::MAX as f64, "tags": ["z", "a", "m"], "user": {"id": "u"}});
    assert_eq!(reduce.deliver(""), json!([result]));
}
