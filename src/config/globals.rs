//! The options at the top of a config, and what the command line adds to them.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_client::ProxyOptions;
use vector_gcp_config::{Diagnostic, Diagnostics, Node, Secrets};
use vector_gcp_event::LogSchema;
use vector_gcp_telemetry::Registry;
use vrl::compiler::TimeZone;

use super::{
    Switch,
    options::{ignore, refuse},
};

/// The options at the top of a config.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Globals {
    /// An existing directory for checkpoints and disk buffers. One process uses it at a time.
    #[schemars(extend("default" = "/var/lib/vector/"))]
    data_dir: PathBuf,
    pub log_schema: LogSchema,
    /// The zone of times that name none, in VRL and in file paths: `local` or an IANA name.
    #[schemars(extend("default" = "local"))]
    pub timezone: Timezone,
    /// Whether sources wait for sinks to settle their events. A sink's own setting wins.
    #[schemars(extend("default" = true))]
    pub acknowledgements: Switch,
    pub healthchecks: Healthchecks,
    /// The proxy of every sink that sets none.
    pub proxy: ProxyOptions,
    pub api: Api,
    /// `relaxed` allows a glob in `inputs` to match nothing.
    #[schemars(extend("default" = "strict"))]
    pub wildcard_matching: WildcardMatching,
    #[serde(skip)]
    pub invocation: Invocation,
}

/// What the command line and the environment contribute.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub hostname: String,
    /// The most that a compressed request may expand to.
    pub max_decompressed_bytes: usize,
    /// Under `--emulate`: the emulator's address, and the directory that replaces every `data_dir`.
    pub emulation: Option<(SocketAddr, PathBuf)>,
    /// Those of every config that this process has loaded.
    pub secrets: Secrets,
    pub registry: Registry,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Healthchecks {
    /// Check each sink's destination at start.
    pub enabled: bool,
    /// Refuse to start unless every check passes.
    pub require_healthy: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// Serve `GET /health`.
    pub enabled: bool,
    /// Where to serve `/health`. Probes from other machines need `0.0.0.0:8686`.
    pub address: SocketAddr,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WildcardMatching {
    #[default]
    Strict,
    Relaxed,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Timezone(pub TimeZone);

impl Globals {
    pub(super) fn load(
        root: &mut Node,
        invocation: Invocation,
        warnings: &mut Diagnostics,
    ) -> Result<Self, Diagnostic> {
        let behind_vector =
            "leave this to a Vector in front, whose `vector` sink feeds a `vector` source here";
        refuse(root, "enrichment_tables", behind_vector)?;
        refuse(root, "provider", "give the config as files")?;
        if let Some(schema) = root.take("schema") {
            for (key, value) in schema.entries()? {
                if value.parse::<Option<bool>>()? == Some(true) {
                    return Err(value
                        .error(format!("`schema.{key}` is not supported"))
                        .with_help(behind_vector));
                }
            }
        }
        for key in [
            "expire_metrics_secs",
            "expire_metrics_per_metric_set",
            "telemetry",
            "metrics_storage_refresh_period",
        ] {
            ignore(root, key, "the number of internal series is bounded anyway", warnings);
        }
        for key in ["api.playground", "api.graphql"] {
            ignore(root, key, "the API serves only `/health`", warnings);
        }
        Ok(Self { invocation, ..root.parse()? })
    }

    /// Where a component keeps its state, given its own `data_dir` option.
    pub fn data_dir(&self, own: Option<&Path>) -> PathBuf {
        let scratch = self.invocation.emulation.as_ref().map(|(_, scratch)| scratch.as_path());
        scratch.or(own).unwrap_or(&self.data_dir).to_owned()
    }
}

impl Api {
    /// Where it is served, if it is.
    pub fn address(&self) -> Option<SocketAddr> {
        self.enabled.then_some(self.address)
    }
}

impl Default for Globals {
    fn default() -> Self {
        Self {
            data_dir: "/var/lib/vector/".into(),
            log_schema: LogSchema::default(),
            timezone: Timezone::default(),
            acknowledgements: Switch::default(),
            healthchecks: Healthchecks::default(),
            proxy: ProxyOptions::default(),
            api: Api::default(),
            wildcard_matching: WildcardMatching::default(),
            invocation: Invocation::default(),
        }
    }
}

impl Default for Invocation {
    fn default() -> Self {
        let system = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self {
            hostname: std::env::var("VECTOR_HOSTNAME").unwrap_or_else(|_| system()),
            max_decompressed_bytes: 100 << 20,
            emulation: None,
            secrets: Secrets::default(),
            registry: Registry::new(Secrets::default()),
        }
    }
}

impl Default for Healthchecks {
    fn default() -> Self {
        Self { enabled: true, require_healthy: false }
    }
}

impl Default for Api {
    fn default() -> Self {
        Self { enabled: false, address: ([127, 0, 0, 1], 8686).into() }
    }
}

impl TryFrom<String> for Timezone {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        TimeZone::parse(&name)
            .map(Self)
            .ok_or("expected `local` or an IANA name such as `Europe/Stockholm`")
    }
}
