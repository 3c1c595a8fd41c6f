//! The whole sink against a simulated service, on a virtual clock.
//!
//! A seed decides everything, so a failure replays with `SEEDS=N..M`:
//!
//! ```sh
//! SEEDS=0..50000 cargo test --release -p vector-gcp-sink --test simulation
//! ```
#![cfg(test)]

mod flow;
mod link;
mod rules;
mod run;
mod scenario;
mod server;

#[test]
fn every_seed_keeps_the_delivery_rules() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..500".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range such as 7..8");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let scenario = scenario::Scenario::random(seed);
        if let Err(broken) = rules::check(&scenario, &run::run(&scenario)) {
            panic!("SEEDS={seed}..{}: {broken}", seed + 1);
        }
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        let scenario = scenario::Scenario::random(seed);
        assert_eq!(run::run(&scenario).calls, run::run(&scenario).calls);
    }
}
