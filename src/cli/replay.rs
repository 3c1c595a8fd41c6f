//! `vector-gcp replay`.

use std::path::{Path, PathBuf};

use bytes::BytesMut;
use tokio::io::AsyncReadExt;
use vector_gcp_codec::decode::{FrameLimit, Framer, Frames};
use vector_gcp_component::{BoxError, Invocation, Replay, Role, StillDead};
use vector_gcp_telemetry::scrub;

use super::{
    exit::Exit,
    files::{ConfigFiles, Secrets},
    output::print_data,
};

const READ_BYTES: usize = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFiles,
    /// The id of the sink to send them through
    #[arg(long, value_name = "ID")]
    sink: String,
    /// Files of dead letters, one JSON object on each line. They are not changed
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

struct Run {
    sink: Box<dyn Replay>,
    failed: usize,
}

pub(super) async fn run(args: Args, invocation: Invocation) -> Result<(), Exit> {
    let config = args.config.load(Secrets::Resolve, invocation)?;
    let sink = config.components.iter().filter(|component| component.id == args.sink).find_map(
        |component| match &component.role {
            Role::Sink(sink) => sink.open_replay(),
            _ => None,
        },
    );
    let no_sink = || {
        Exit::Config
            .because(format_args!("the config has no sink `{}` that takes dead letters", args.sink))
    };
    let sink = sink.ok_or_else(no_sink)?.await.map_err(|error| Exit::Config.because(error))?;
    let mut replay = Run { sink, failed: 0 };

    let mut result = Ok(());
    for file in &args.files {
        result = replay.file(file).await.map_err(|error| {
            Exit::Incomplete.because(format_args!("stopped in {}: {error}", file.display()))
        });
        if result.is_err() {
            break;
        }
    }
    let totals = replay.sink.totals();
    eprintln!(
        "{} delivered, {} skipped, {} still failing",
        totals.delivered, totals.skipped, replay.failed
    );
    if replay.failed == 0 { result } else { Err(Exit::Incomplete) }
}

impl Run {
    async fn file(&mut self, file: &Path) -> Result<(), BoxError> {
        // A letter can be larger than the line that it came from.
        let mut framer = Framer::new(b"\n", FrameLimit::Chosen(std::num::NonZeroUsize::MAX));
        let (mut reader, mut buffer) = (tokio::fs::File::open(file).await?, BytesMut::new());
        loop {
            buffer.reserve(READ_BYTES);
            let at_end = reader.read_buf(&mut buffer).await? == 0;
            while let Some(frames) = framer.split(&mut buffer, at_end)? {
                self.send(file, frames).await?;
            }
            if at_end {
                return Ok(());
            }
        }
    }

    async fn send(
        &mut self,
        file: &Path,
        Frames { bytes, frames, .. }: Frames,
    ) -> Result<(), BoxError> {
        let lines = frames.into_iter().map(|frame| (frame.number, bytes.slice(frame.range)));
        let (numbers, letters): (Vec<_>, Vec<_>) =
            lines.filter(|(_, text)| !text.trim_ascii().is_empty()).unzip();
        for StillDead { index, reason, letter } in self.sink.send(&letters).await? {
            eprintln!("{}:{}: {}", file.display(), numbers[index], scrub(reason));
            print_data(letter);
            self.failed += 1;
        }
        Ok(())
    }
}
