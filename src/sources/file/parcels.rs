//! Turns texts into events, and their verdicts into entries of the ledger.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use metrics::Counter;
use vector_gcp_codec::decode::{Decoded, Decoder, DecodingConfig};
use vector_gcp_component::Meter;
use vector_gcp_event::{Event, SourceFields};
use vector_gcp_source::{BadLines, Chunk, Fate, Line};

use super::{
    TYPE,
    checkpoint::{Account, Failure},
    config::Settings,
    lines::Cut,
    mark::Mark,
};

pub(super) struct Parcel {
    pub events: Vec<Event>,
    pub first_line: u64,
    pub part: Part,
}

impl From<Parcel> for Chunk {
    fn from(Parcel { events, first_line, part }: Parcel) -> Self {
        Chunk::of(events).at_line(first_line).read_from(part)
    }
}

pub(super) struct Packer {
    bad_lines: BadLines,
    settings: Arc<Settings>,
    decoder: Decoder,
    received_bytes: Counter,
    pub meter: Meter,
}

pub(super) struct Part {
    lines: Vec<u64>,
    account: Account,
    path: PathBuf,
    from: Mark,
    to: Mark,
    /// Of the event at each position.
    offsets: Vec<u64>,
}

impl Packer {
    pub fn new(settings: Arc<Settings>, meter: Meter, bad_lines: BadLines) -> Self {
        Self {
            bad_lines,
            decoder: Decoder::new(&DecodingConfig::default(), &settings.globals.log_schema),
            received_bytes: meter.received_bytes("file"),
            meter,
            settings,
        }
    }

    /// The events of a cut, if it has any. They are unsettled in `account` from now on.
    pub fn pack(&self, cut: Cut, path: &Path, account: &Account) -> Option<Parcel> {
        let Cut { texts, from, to, malformed } = cut;
        let Settings { config, globals, .. } = &*self.settings;
        self.received_bytes.increment(to.offset - from.offset);
        let limit = config.max_line_bytes.into();
        for &number in &texts.frames.oversized {
            self.bad_lines.oversized(Line { number, file: Some(path) }, limit, "max_line_bytes");
        }
        if let Some(line) = malformed.map(|number| Line { number, file: Some(path) }) {
            tracing::warn!(
                "{line} has bytes that are not of `encoding.charset`, which became U+FFFD"
            );
        }
        if texts.offsets.is_empty() {
            return None;
        }

        let mut fields = SourceFields::standard(&globals.log_schema, TYPE.name);
        let host_key = config.host_key.as_ref().unwrap_or(&globals.log_schema.host_key);
        fields.overwrite(host_key, globals.invocation.hostname.as_str());
        fields.overwrite(&config.file_key, path.to_string_lossy());
        let Decoded { mut events, .. } = self.decoder.decode(&texts.frames, &fields);
        if let Some(key) = &config.offset_key.0 {
            for (event, &offset) in events.iter_mut().zip(&texts.offsets) {
                event.set(key, offset as i64);
            }
        }
        let first_line = texts.frames.first_line();
        let lines = texts.frames.frames.iter().map(|frame| frame.number).collect();
        account.sent(from, to);
        let part = Part {
            lines,
            account: account.clone(),
            path: path.into(),
            from,
            to,
            offsets: texts.offsets,
        };
        Some(Parcel { events, first_line, part })
    }
}

impl vector_gcp_source::Origin for Part {
    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn conclude(self: Box<Self>, fate: Fate) {
        match fate {
            Fate::Settled => self.delivered(),
            Fate::FailedAt { line } => {
                self.failed(self.lines.partition_point(|it| *it < line), line)
            }
            Fate::Interrupted => {}
        }
    }
}

impl Part {
    pub fn delivered(&self) {
        self.account.settled(self.from, self.to);
    }

    pub fn failed(&self, position: usize, line: u64) {
        if let Some(&offset) = self.offsets.get(position) {
            self.account.failed(Failure { from: self.from, to: self.to, offset, line });
        }
    }
}
