//! What is held and when it goes, each promise in a scenario of its own.

use std::time::Duration;

use vector_gcp_sink::{RefusalKind, Scope};

use crate::{
    run::{History, run},
    scenario::{DENIED, Flaw, Outage, Scenario, UNAVAILABLE},
};

fn three_tenants(keys: usize, refusal: (RefusalKind, Scope), topic: Option<&str>) -> Scenario {
    let key = |id| if keys == 0 { String::new() } else { format!("k{}", id % keys) };
    let mut scenario = Scenario::calm(1500, |id| (format!("t{}", id % 3), key(id)));
    scenario.outages.push(Outage { topic: topic.map(Into::into), seconds: 0..200, refusal });
    scenario
}

/// When the last of these events arrived, in seconds.
fn last(history: &History, chosen: impl Fn(usize) -> bool) -> f64 {
    let arrivals = history.arrived.iter().enumerate().filter(|(id, _)| chosen(*id));
    arrivals.map(|(_, at)| at.expect("an event did not arrive")).max().unwrap().as_secs_f64()
}

#[test]
fn a_failing_topic_delays_the_others_by_seconds_and_goes_out_when_it_recovers() {
    for (keys, refusal) in [(0, DENIED), (7, DENIED), (0, UNAVAILABLE), (100, UNAVAILABLE)] {
        let history = run(three_tenants(keys, refusal, Some("t0"))).unwrap();
        // The simulated disk is slow, and takes the rest of it.
        assert!(last(&history, |id| id % 3 > 0) < 7.0, "{keys} {refusal:?}");
        assert!((200.0..220.0).contains(&last(&history, |id| id % 3 == 0)));
        assert_eq!((history.stored, history.held), (500, 0));
        assert!(refusal != DENIED || history.calls < 1000, "{}", history.calls);
    }
}

#[test]
fn thousands_of_keys_that_fail_at_once_take_turns_at_a_store_of_any_size() {
    for max_size in [1 << 30, 20_000] {
        let mut scenario = Scenario::calm(4000, |id| ("t0".into(), format!("k{}", id % 3000)));
        scenario.outages.push(Outage { topic: Some("t0".into()), seconds: 0..60, refusal: DENIED });
        (scenario.settings.caps.records, scenario.settings.caps.bytes) = (4000, 1 << 20);
        (scenario.max_pause_millis, scenario.max_size) = (0, max_size);
        scenario.until_repair = Duration::from_secs(600);
        let history = run(scenario).unwrap();
        assert!(last(&history, |_| true) < 500.0);
        assert!(history.stored == 4000 || max_size == 20_000, "{}", history.stored);
        assert_eq!(history.held, 0);
    }
}

#[test]
fn a_fixed_topic_or_an_outage_of_the_service_holds_nothing() {
    let mut fixed = Scenario::calm(500, |_| ("t0".into(), String::new()));
    fixed.is_templated = false;
    fixed.outages.push(Outage { topic: None, seconds: 0..200, refusal: DENIED });
    let unauthenticated = (RefusalKind::Denied, Scope::Service);
    for scenario in
        [fixed, three_tenants(7, UNAVAILABLE, None), three_tenants(0, unauthenticated, None)]
    {
        let history = run(scenario).unwrap();
        assert_eq!(history.stored, 0);
        assert!(last(&history, |_| true) < 235.0);
    }
}

#[test]
fn a_busy_key_leaves_the_store_soon_after_its_topic_recovers() {
    let mut scenario = Scenario::calm(20_000, |id| (format!("t{}", id % 2), "k".into()));
    scenario.outages.push(Outage { topic: Some("t0".into()), seconds: 0..5, refusal: DENIED });
    (scenario.max_latency_millis, scenario.max_pause_millis) = (20, 60);
    let history = run(scenario).unwrap();
    assert!(last(&history, |_| true) > 35.0 && history.stored < 3000, "{}", history.stored);
}

#[test]
fn an_event_at_fault_holds_its_key_and_no_other() {
    for flaw in [Flaw::Unencodable, Flaw::Rejected] {
        let mut scenario = Scenario::calm(1000, |id| ("t".into(), format!("k{}", id % 10)));
        scenario.events[500].flaw = Some(flaw);
        let history = run(scenario).unwrap();
        let is_held = |id: usize| id >= 500 && id.is_multiple_of(10);
        assert!((0..1000).all(|id| history.arrived[id].is_none() == is_held(id)));
        assert_eq!(history.held, 50);
    }
}

#[test]
fn stuck_keys_do_not_block_a_healthy_one() {
    for is_templated in [false, true] {
        let mut scenario = Scenario::calm(400, |id| ("t0".into(), format!("k{}", id.min(300))));
        (scenario.is_templated, scenario.settings.caps.records) = (is_templated, 1000);
        scenario.max_pause_millis = 2000;
        scenario.events[..300].iter_mut().for_each(|event| event.flaw = Some(Flaw::Stuck));
        assert!(last(&run(scenario).unwrap(), |id| id >= 300) < 60.0);
    }
}

#[test]
fn past_the_limit_drop_holds_what_one_topic_rejects_and_counts_in_event_order() {
    let mut scenario = Scenario::calm(2000, |id| (format!("t{}", id % 2), String::new()));
    (scenario.drops, scenario.max_latency_millis, scenario.settings.caps.records) =
        (true, 50, 2000);
    let is_bad = |id: usize| id.is_multiple_of(2) || id % 10 == 1;
    scenario
        .events
        .iter_mut()
        .filter(|it| is_bad(it.id))
        .for_each(|it| it.flaw = Some(Flaw::Rejected));
    let history = run(scenario).unwrap();
    assert_eq!((history.dropped, history.held), (100 + 200, 900));
}

#[test]
fn a_full_store_slows_the_source_and_an_old_fault_does_not_keep_it_full() {
    let mut scenario = three_tenants(0, DENIED, Some("t0"));
    scenario.events[1].flaw = Some(Flaw::Rejected);
    scenario.outages = Vec::from_iter(
        (0..10).map(|at| Outage { seconds: at * 40..at * 40 + 20, ..scenario.outages[0].clone() }),
    );
    (scenario.max_size, scenario.max_pause_millis) = (1500, 4000);
    scenario.until_repair = Duration::from_secs(600);
    let history = run(scenario).unwrap();
    assert!(last(&history, |id| id != 1) < 500.0);
    assert_eq!(history.held, 1);
    assert!(history.stored > 100 && history.most_disk < 3000, "{}", history.most_disk);
}
