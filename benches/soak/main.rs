//! Runs the program through everything that can go wrong at once, on Linux:
//!
//! ```text
//! cargo bench --bench soak -- [--program PATH] [--seconds 600] [--seed 1]
//! ```
//!
//! Rotating [`files`] and retrying [`webhooks`] feed one [`pipeline`], whose sinks send to an
//! emulator with [`faults`]. A [`supervisor`] reloads, stops and kills the program, and an
//! [`operator`] sees to what it holds. The [`ledger`] follows each event to each sink.
//!
//! The seed fixes the events and the order of the faults and signals, but not how they interleave.

mod event;
mod faults;
mod files;
mod ledger;
mod memory;
mod operator;
mod pipeline;
#[expect(dead_code, reason = "a soak measures no CPU time")]
#[path = "../shared/process.rs"]
mod process;
mod supervisor;
mod webhooks;
mod world;

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use clap::Parser;
use tempfile::TempDir;
use tokio::task::JoinSet;
use vector_gcp_emulator::{Emulator, Retention};

use crate::{faults::Faults, ledger::Ledger, supervisor::Supervisor, world::World};

type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T, E = Error> = std::result::Result<T, E>;

/// How long each step of the ending may take.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Parser)]
struct Args {
    /// Try another build of the program
    #[arg(long, default_value = env!("CARGO_BIN_EXE_vector-gcp"))]
    program: PathBuf,
    /// How long events and faults go on
    #[arg(long, default_value = "600")]
    seconds: NonZeroU32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Events a second that the files are given. The webhooks send up to a quarter as many
    #[arg(long, default_value = "1000")]
    rate: NonZeroU32,
    /// Have the emulator acknowledge one request without storing it. The soak must then fail
    #[arg(long)]
    lose_one: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run(Args::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn run(args: Args) -> Result<()> {
    // Under `target`, since the system's temporary directory may be memory, which syncs for free.
    let directory = TempDir::with_prefix_in("soak-", env!("CARGO_TARGET_TMPDIR"))?;
    if soak(&args, directory.path()).await? {
        return Ok(());
    }
    Err(format!("the soak failed; its logs and data are in {}", directory.keep().display()).into())
}

/// Prints the report, and says whether all was well.
async fn soak(args: &Args, directory: &Path) -> Result<bool> {
    let world = Arc::new(World {
        program: std::path::absolute(&args.program)?,
        directory: directory.to_owned(),
        start: Instant::now(),
        duration: Duration::from_secs(args.seconds.get().into()),
        seed: args.seed,
        ledger: Ledger::new(args.seed),
        is_abandoned: false.into(),
    });
    let faults = Arc::new(Faults::new(&world, args.lose_one));
    let (script, observer) = (faults.clone(), world.clone());
    let emulator = Emulator::builder()
        .every_topic_exists()
        .every_queue_exists()
        .latency(Duration::from_millis(5))
        .retention(Retention::Nothing)
        .faults(move |call| script.choose(call))
        .observer(move |stored| observer.ledger.arrive(stored))
        .start()
        .await?;
    let mut supervisor = Supervisor::start(world.clone(), emulator.address()).await?;

    let rate = f64::from(args.rate.get());
    let mut producers = JoinSet::new();
    files::spawn(&mut producers, &world, rate);
    webhooks::spawn(&mut producers, &world, rate / 4.0, &supervisor.address());
    let outcome = async {
        supervisor.disturb().await?;
        finish(&world, &mut supervisor, &faults, producers).await
    };
    let ledger = &world.ledger;
    if let Err(error) = outcome.await {
        world.is_abandoned.store(true, Ordering::Relaxed);
        ledger.breach(format!("{error}; the log ends:\n{}", supervisor.last_words()));
    }
    emulator.violations().iter().for_each(|violation| ledger.breach(format!("{violation:?}")));
    if !supervisor.memory.is_flat() {
        ledger.breach("memory grew".into());
    }

    println!("{} s with seed {}", args.seconds, args.seed);
    println!("faults: {faults}\nprogram: {supervisor}\nmemory: {}\n{ledger}", supervisor.memory);
    Ok(ledger.is_clean())
}

/// The faults have stopped. All that waits for no operator must now arrive by itself.
async fn finish(
    world: &World,
    supervisor: &mut Supervisor,
    faults: &Faults,
    mut producers: JoinSet<Result<()>>,
) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !producers.is_empty() || !world.ledger.awaits_only_the_operator() {
        while let Some(ended) = producers.try_join_next() {
            ended??;
        }
        if Instant::now() > deadline {
            return Err("events that need no operator did not arrive".into());
        }
        supervisor.watch(Duration::from_millis(100)).await?;
    }

    faults.repair_schema();
    let deadline = Instant::now() + PATIENCE;
    loop {
        operator::retry(world).await?;
        if operator::discard_faulty(world).await? == 0 && world.ledger.is_settled() {
            return supervisor.finish().await;
        }
        if Instant::now() > deadline {
            return Err("the operator could not settle every event".into());
        }
        supervisor.watch(Duration::from_secs(1)).await?;
    }
}
