//! Uses `vector-gcp held` as an operator would.

use std::{
    fs,
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{
    Result,
    event::Event,
    pipeline::{CONFIG, Sink},
    process::Process,
    world::World,
};

/// The statuses which say that an event is itself at fault.
const AT_FAULT: [&str; 4] = ["ENCODING_FAILED", "INVALID_ARGUMENT", "LIMIT_EXCEEDED", "UNROUTABLE"];
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn retry(world: &World) -> Result<()> {
    match held(world, &["retry"]).await? {
        (status, output) if status.success() || output.contains("still held") => Ok(()),
        (status, output) => Err(format!("`held retry` ended with {status}: {output}").into()),
    }
}

/// Discards the events at fault. Returns how many were held before that, for any reason.
pub async fn discard_faulty(world: &World) -> Result<usize> {
    let mut count = 0;
    for sink in Sink::ALL {
        let mut ids = Vec::new();
        let shown = succeed(world, &["show", "--sink", sink.id()]).await?;
        for line in shown.lines().filter(|line| line.starts_with('{')) {
            let letter: Value = serde_json::from_str(line)?;
            count += 1;
            if AT_FAULT.iter().any(|status| letter["status"] == *status) {
                world.ledger.discard(sink, &event_in(&letter)?);
                ids.push(letter["held_id"].to_string());
            }
        }
        if !ids.is_empty() {
            succeed(world, &["discard", "--sink", sink.id(), &ids.join(",")]).await?;
        }
    }
    Ok(count)
}

fn event_in(letter: &Value) -> Result<Event> {
    Ok(match letter["message"]["data"].as_str().or(letter["task"]["body"].as_str()) {
        Some(data) => serde_json::from_slice(&base64_simd::STANDARD.decode_to_vec(data)?)?,
        None => serde_json::from_value(letter["event"].clone())?,
    })
}

async fn succeed(world: &World, args: &[&str]) -> Result<String> {
    let (status, output) = held(world, args).await?;
    if status.success() {
        return Ok(output);
    }
    let last = output.lines().last().unwrap_or_default();
    Err(format!("`held {}` ended with {status}: {last}", args.join(" ")).into())
}

async fn held(world: &World, args: &[&str]) -> Result<(ExitStatus, String)> {
    let directory = world.directory.join("operator");
    fs::create_dir_all(&directory)?;
    let mut command = Command::new(&world.program);
    command.arg("held").args(args).arg("--config").arg(world.directory.join(CONFIG));
    let mut process = Process::spawn(command, &directory)?;
    let deadline = Instant::now() + PATIENCE;
    while !process.has_exited()? {
        if Instant::now() > deadline {
            return Err(format!("`held {}` did not end", args.join(" ")).into());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok((process.child.wait()?, process.output()))
}
