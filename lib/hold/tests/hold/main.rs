//! A real writer and store against a simulated service and disk, on a virtual clock, with kills,
//! reloads and an operator at any point. A seed decides the scenario, which replays with `SEEDS`:
//!
//! ```sh
//! SEEDS=0..20000 cargo test --release -p vector-gcp-hold every_seed
//! ```
#![cfg(test)]

mod disk;
mod files;
mod flow;
mod run;
mod scenario;
mod world;

#[test]
fn every_seed_keeps_the_rules_of_holding() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..300".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range such as 7..8");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        if let Err(broken) = run::run(scenario::Scenario::random(seed)) {
            panic!("SEEDS={seed}..{}: {broken}", seed + 1);
        }
    }
}
