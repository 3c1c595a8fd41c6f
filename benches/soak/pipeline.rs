//! The config. Every event goes to every sink.

use std::{fs, io, net::SocketAddr, path::Path};

use fastrand::Rng;
use serde_json::{Value, json};

pub const CONFIG: &str = "pipeline.json";
pub const LOGS: &str = "logs";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// Pub/Sub.
    Direct,
    /// Pub/Sub behind a disk buffer.
    Buffered,
    Tasks,
}

impl Sink {
    pub const ALL: [Self; 3] = [Self::Direct, Self::Buffered, Self::Tasks];

    /// Also the prefix of its topics or queues.
    pub fn id(self) -> &'static str {
        ["direct", "buffered", "tasks"][self as usize]
    }

    pub fn is_ordered(self) -> bool {
        self != Self::Tasks
    }
}

pub struct Pipeline {
    emulator: SocketAddr,
    /// For each component, a number that one of its options has in it.
    revisions: [u32; 6],
}

impl Pipeline {
    pub fn new(emulator: SocketAddr) -> Self {
        Self { emulator, revisions: [0; 6] }
    }

    /// Changes each component, or leaves it, with even odds.
    pub fn revise(&mut self, rng: &mut Rng) {
        self.revisions.iter_mut().for_each(|revision| *revision += rng.u32(..2));
    }

    pub fn write(&self, directory: &Path) -> io::Result<()> {
        let [files, webhooks, parse, direct, buffered, tasks] =
            self.revisions.map(|revision| format!("r{revision}"));
        let mut config = json!({
            "data_dir": directory,
            "sources": {
                "files": {
                    "type": "file",
                    "include": [directory.join(LOGS).join("*.log*")],
                    "file_key": files,
                },
                "webhooks": {
                    "type": "http_server",
                    "address": "127.0.0.1:0",
                    "decoding": { "codec": "json" },
                    "path_key": webhooks,
                },
            },
            "transforms": {
                "parse": {
                    "type": "remap",
                    "inputs": ["files"],
                    "source": format!(". = parse_json!(.message)\n.{parse} = true"),
                },
            },
        });
        for (sink, revision) in Sink::ALL.into_iter().zip([direct, buffered, tasks]) {
            config["sinks"][sink.id()] = self.sink(sink, &revision);
        }
        fs::write(directory.join(CONFIG), format!("{config:#}"))
    }

    fn sink(&self, sink: Sink, revision: &str) -> Value {
        let destination = format!("{}-{{{{ tenant }}}}", sink.id());
        let mut options = match sink {
            Sink::Direct | Sink::Buffered => json!({
                "type": "gcp_pubsub",
                "topic": destination,
                "ordering_key": "{{ key }}",
                "attributes": { "note": "{{ note }}", "revision": revision },
            }),
            Sink::Tasks => json!({
                "type": "gcp_cloud_tasks",
                "location": "europe-west1",
                "queue": destination,
                "http": { "url": format!("https://worker.test/{revision}/{{{{ note }}}}") },
            }),
        };
        if sink == Sink::Buffered {
            options["buffer"] = json!({ "type": "disk", "max_size": 64 << 20 });
        }
        options["inputs"] = json!(["parse", "webhooks"]);
        options["project"] = json!("soak");
        options["endpoint"] = json!(format!("http://{}", self.emulator));
        options["skip_authentication"] = json!(true);
        options["encoding"] = json!({ "codec": "json" });
        // Otherwise each call that hangs would stall its key for a minute.
        options["request"] = json!({ "timeout_secs": 5 });
        options
    }
}
