//! Drives the reader by hand, on real files and a clock that only the test moves.

mod checkpoints;
mod lines;
mod rotation;

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::FutureExt;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use vector_gcp_component::{Kind, Meter};
use vector_gcp_event::FieldPath;

use super::{
    Ledger, Reader, Settings, Store,
    parcels::{Parcel, Part},
};

const NOTHING: [&str; 0] = [];

/// A directory of logs, and the options of a source that reads it.
struct Logs {
    directory: TempDir,
    options: Value,
}

struct Run {
    reader: Reader,
    now: Instant,
    save: Box<dyn FnOnce()>,
}

impl Logs {
    fn new(include: &str, mut options: Value) -> Self {
        let directory = TempDir::new().unwrap();
        fs::create_dir(directory.path().join("state")).unwrap();
        options["include"] = json!([directory.path().join(include)]);
        Self { directory, options }
    }

    fn plain(include: &str) -> Self {
        Self::new(include, json!({}))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    fn copy(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.path(to)).unwrap();
    }

    fn start(&self) -> Run {
        let config = serde_json::from_value(self.options.clone()).unwrap();
        let settings = Arc::new(Settings::new(config, &Arc::default()).unwrap());
        let (store, ledger) = (Store::new(self.path("state")), Arc::new(Ledger::default()));
        let past = store.load(false).unwrap();
        let since = past.since;
        let meter = Meter::new("logs", Kind::Source, "file");
        let reader = Reader::new(
            settings,
            past,
            Arc::clone(&ledger),
            meter.clone(),
            vector_gcp_source::BadLines::new(&vector_gcp_component::Context::alone(meter)),
        );
        let save = move || {
            let done = CancellationToken::new();
            done.cancel();
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            runtime.block_on(store.keep(&ledger, since, &done).map(Result::unwrap));
        };
        Run { reader, now: Instant::now(), save: Box::new(save) }
    }

    /// What a whole run delivers.
    fn run(&self) -> Vec<String> {
        let mut run = self.start();
        let texts = run.deliver();
        run.stop();
        texts
    }
}

impl Run {
    /// What is read once a second has passed.
    fn read(&mut self) -> Vec<Parcel> {
        self.now += Duration::from_secs(1);
        self.reader.poll(self.now);
        std::iter::from_fn(|| self.reader.turn()).flatten().collect()
    }

    fn deliver(&mut self) -> Vec<String> {
        let parcels = self.read();
        parcels.iter().for_each(|parcel| origin(parcel).delivered());
        parcels.iter().flat_map(|parcel| field(parcel, "message")).collect()
    }

    fn deliver_for(&mut self, seconds: usize) -> Vec<String> {
        (0..seconds).flat_map(|_| self.deliver()).collect()
    }

    fn stop(self) {
        self.reader.close();
        (self.save)();
    }

    /// Ends with the checkpoints as they are saved in the background.
    fn crash(self) {
        (self.save)();
    }
}

fn origin(parcel: &Parcel) -> &Part {
    &parcel.part
}

fn field(parcel: &Parcel, name: &str) -> Vec<String> {
    let values = parcel.events.iter().map(|event| event.field(&FieldPath::field(name)).unwrap());
    values.map(|value| value.into_value().to_string_lossy().into()).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}
