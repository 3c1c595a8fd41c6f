//! Turns texts into events, and their verdicts into entries of the ledger.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use metrics::Counter;
use vector_gcp_codec::decode::{Decoded, Decoder, DecodingConfig};
use vector_gcp_event::SourceFields;

use super::{
    TYPE,
    checkpoint::{Account, Failure},
    config::Settings,
    lines::Cut,
    mark::Mark,
};
use crate::{
    sources::bad_lines,
    telemetry::Meter,
    topology::{Line, Origin, Parcel},
};

pub(super) struct Packer {
    settings: Arc<Settings>,
    decoder: Decoder,
    received_bytes: Counter,
    pub meter: Meter,
}

struct Part {
    account: Account,
    path: PathBuf,
    from: Mark,
    to: Mark,
    /// Of the event at each position.
    offsets: Vec<u64>,
}

impl Packer {
    pub fn new(settings: Arc<Settings>, meter: Meter) -> Self {
        Self {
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
        bad_lines::oversized(
            &texts.frames.oversized,
            Some(path),
            limit,
            "max_line_bytes",
            &self.meter,
        );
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
        let first_line = Some(texts.frames.first_line());
        account.sent(from, to);
        let part =
            Part { account: account.clone(), path: path.into(), from, to, offsets: texts.offsets };
        Some(Parcel { events, first_line, origin: Some(Box::new(part)) })
    }
}

impl Origin for Part {
    fn path(&self) -> &Path {
        &self.path
    }

    fn delivered(&self) {
        self.account.settled(self.from, self.to);
    }

    fn failed(&self, position: usize, line: u64) {
        if let Some(&offset) = self.offsets.get(position) {
            self.account.failed(Failure { from: self.from, to: self.to, offset, line });
        }
    }
}
