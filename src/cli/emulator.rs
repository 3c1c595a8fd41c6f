//! The built-in emulator, by itself and behind `--emulate`.

use std::{net::SocketAddr, path::PathBuf};

use tempfile::TempDir;
use vector_gcp_emulator::{Builder, Emulator, Retention};

use super::{exit::Exit, output::print_data, signals::Signals};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A loopback address, for gRPC and REST alike
    #[arg(short, long, default_value = "127.0.0.1:8085")]
    address: SocketAddr,
    /// Start with no topics, so that they have to be created
    #[arg(long)]
    no_topics: bool,
}

fn printing() -> Builder {
    Emulator::builder()
        .every_queue_exists()
        .retention(Retention::Nothing)
        .observer(|stored| print_data(serde_json::json!(stored)))
}

pub(super) async fn run(args: Args) -> Result<(), Exit> {
    let mut signals = Signals::listen(None).map_err(|error| Exit::Incomplete.because(error))?;
    let builder = if args.no_topics { printing() } else { printing().every_topic_exists() };
    let emulator =
        builder.address(args.address).start().await.map_err(|error| Exit::Config.because(error))?;
    tracing::info!(
        "serving Pub/Sub and Cloud Tasks: set `emulator_endpoint = \"{}\"`",
        emulator.address()
    );
    signals.next_to_end().await;
    Ok(())
}

/// What a pipeline runs against under `--emulate`.
pub(super) struct Trial {
    emulator: Emulator,
    data_dir: TempDir,
}

impl Trial {
    pub async fn start() -> Result<Self, Exit> {
        let emulator = printing()
            .every_topic_exists()
            .start()
            .await
            .map_err(|error| Exit::Config.because(error))?;
        let data_dir = TempDir::new().map_err(|error| {
            Exit::Config.because(format_args!("cannot make a scratch `data_dir`: {error}"))
        })?;
        Ok(Self { emulator, data_dir })
    }

    pub fn emulation(&self) -> (SocketAddr, PathBuf) {
        (self.emulator.address(), self.data_dir.path().into())
    }
}
