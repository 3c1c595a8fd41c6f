//! What we use of the Engine API's objects, which has not changed since its version 1.24.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use serde::Deserialize;

/// A container as a list has it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Summary {
    pub id: Arc<str>,
    pub state: String,
}

/// A container as it is inspected.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    pub id: Arc<str>,
    name: String,
    pub created: DateTime<Utc>,
    pub state: State,
    pub config: Config,
    host_config: HostConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct State {
    running: bool,
    restarting: bool,
    pub started_at: DateTime<Utc>,
    pub finished_at: DateTime<Utc>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Config {
    pub image: String,
    pub labels: Option<BTreeMap<String, String>>,
    pub tty: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HostConfig {
    log_config: LogConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LogConfig {
    #[serde(rename = "Type")]
    driver: String,
    config: Option<BTreeMap<String, String>>,
}

/// Something that has happened to a container.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    pub action: Action,
    pub actor: Actor,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Start,
    Rename,
    Die,
    Destroy,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Actor {
    #[serde(rename = "ID")]
    pub id: Arc<str>,
}

impl Summary {
    pub fn is_running(&self) -> bool {
        matches!(&*self.state, "running" | "paused")
    }
}

impl Container {
    pub fn name(&self) -> &str {
        self.name.trim_start_matches('/')
    }

    /// Whether it has a process, which one that waits to be restarted has not.
    pub fn is_running(&self) -> bool {
        self.state.running && !self.state.restarting
    }

    pub fn log_driver(&self) -> &str {
        &self.host_config.log_config.driver
    }

    /// Whether the engine rotates its log and keeps older files.
    pub fn keeps_rotated_logs(&self) -> bool {
        let option = |name| self.host_config.log_config.config.as_ref()?.get(name);
        match self.log_driver() {
            "json-file" => option("max-file").is_some_and(|files| files != "1"),
            "journald" => false,
            "local" => option("max-file").is_none_or(|files| files != "1"),
            // Any other is read from a cache that is kept as `local` keeps a log.
            _ => option("cache-max-file").is_none_or(|files| files != "1"),
        }
    }
}
