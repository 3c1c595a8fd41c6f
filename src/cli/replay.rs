//! `vector-gcp replay`.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use bytes::{Bytes, BytesMut};
use tokio::io::AsyncReadExt;
use vector_gcp_codec::decode::{FrameLimit, Framer, Frames};
use vector_gcp_sink::Outcome;

use super::{
    Exit,
    files::{ConfigFiles, Secrets},
    output::print_data,
};
use crate::{
    component::{BoxError, Role},
    config::Invocation,
    sinks::{Letter, Replayer},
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

struct Replay {
    sink: Replayer,
    failed: u64,
}

/// Where a letter was read, and its text.
struct Line<'a> {
    file: &'a Path,
    number: u64,
    text: Bytes,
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
        Exit::Config.because(format_args!(
            "the config has no `gcp_pubsub` or `gcp_cloud_tasks` sink with the id `{}`",
            args.sink
        ))
    };
    let sink = sink.ok_or_else(no_sink)?.await.map_err(|error| Exit::Config.because(error))?;
    let mut replay = Replay { sink, failed: 0 };

    let mut result = Ok(());
    for file in &args.files {
        result = replay.file(file).await.map_err(|error| {
            Exit::Incomplete.because(format_args!("stopped in {}: {error}", file.display()))
        });
        if result.is_err() {
            break;
        }
    }
    let totals = replay.sink.writer.totals();
    eprintln!(
        "{} delivered, {} skipped, {} still failing",
        totals.delivered, totals.skipped, replay.failed
    );
    if replay.failed == 0 { result } else { Err(Exit::Incomplete) }
}

impl Replay {
    async fn file(&mut self, file: &Path) -> Result<(), BoxError> {
        // A letter can be larger than the line that it came from.
        let mut framer = Framer::new(b"\n", FrameLimit::Chosen(std::num::NonZeroUsize::MAX));
        let (mut reader, mut buffer) = (tokio::fs::File::open(file).await?, BytesMut::new());
        loop {
            buffer.reserve(READ_BYTES);
            let at_end = reader.read_buf(&mut buffer).await? == 0;
            while let Some(Frames { bytes, frames, .. }) = framer.split(&mut buffer, at_end)? {
                let lines = frames.into_iter().map(|frame| Line {
                    file,
                    number: frame.number,
                    text: bytes.slice(frame.range),
                });
                self.send(lines.filter(|line| !line.text.trim_ascii().is_empty()).collect())
                    .await?;
            }
            if at_end {
                return Ok(());
            }
        }
    }

    /// A letter that still fails blocks those behind it on its key, so these go round again.
    async fn send(&mut self, lines: Vec<Line<'_>>) -> Result<(), BoxError> {
        let mut waiting: Vec<_> =
            lines.iter().filter_map(|line| Some((line, self.parse(line)?))).collect();
        while !waiting.is_empty() {
            let (lines, letters): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
            let receipt = self.sink.writer.submit(&letters).await?;
            self.sink.writer.hurry();
            for (outcome, (line, letter)) in
                receipt.await?.outcomes().zip(lines.into_iter().zip(letters))
            {
                match outcome {
                    Outcome::Failed(failure) => self.fail(line, failure),
                    Outcome::Blocked(_) => waiting.push((line, letter)),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn parse(&mut self, line: &Line<'_>) -> Option<Letter> {
        (self.sink.parse)(&line.text).map_err(|error| self.fail(line, error)).ok()
    }

    fn fail(&mut self, line: &Line<'_>, reason: impl Display) {
        eprintln!(
            "{}:{}: {}",
            line.file.display(),
            line.number,
            vector_gcp_telemetry::scrub(reason)
        );
        print_data(self.sink.seal.reprint(&line.text));
        self.failed += 1;
    }
}
