//! The options, which are Vector's.

use std::{env, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::{Globals, Options, SourceOptions};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{FieldPath, OptionalPath};
use vector_gcp_source::multiline::Multiline;

use super::{
    cursor::Syntax,
    engine::{Address, Certificates, DEFAULT_ADDRESS},
    selection::{Selection, own_ids},
};

const MIN_BACKOFF: Duration = Duration::from_millis(100);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DockerLogsConfig {
    /// The engine: a socket's path, or a `unix://`, `tcp://`, `http://` or `https://` URL. By default
    /// `DOCKER_HOST`, or else `/var/run/docker.sock`.
    docker_host: Option<String>,
    /// For `https://`. By default `ca.pem`, `cert.pem` and `key.pem` in `DOCKER_CERT_PATH`,
    /// `DOCKER_CONFIG` or `~/.docker`.
    tls: Option<Certificates>,
    /// Read only the containers whose name or id begins with one of these.
    include_containers: Option<Vec<String>>,
    /// Leave out the containers whose name or id begins with one of these, even if included.
    exclude_containers: Option<Vec<String>>,
    /// Read only the containers that have all these labels, each `key` or `key=value`.
    include_labels: Option<Vec<String>>,
    /// Read only the containers of one of these images, or of one built on it. A name without a tag
    /// stands for every tag.
    include_images: Option<Vec<String>>,
    /// Join the parts into which the engine cuts a line of more than 16 KiB.
    auto_partial_merge: bool,
    /// The field that is `true` in an event that is only a part of its line; `""` for none.
    partial_event_marker_field: Option<String>,
    multiline: Option<Multiline>,
    /// The wait after a call to the engine has failed.
    retry_backoff_secs: u64,
    /// The field for this machine's name; by default `log_schema.host_key`.
    host_key: Option<OptionalPath>,
}

impl Default for DockerLogsConfig {
    fn default() -> Self {
        Self {
            docker_host: None,
            tls: None,
            include_containers: None,
            exclude_containers: None,
            include_labels: None,
            include_images: None,
            auto_partial_merge: true,
            partial_event_marker_field: Some("_partial".into()),
            multiline: None,
            retry_backoff_secs: 2,
            host_key: None,
        }
    }
}

pub struct Settings {
    pub globals: Arc<Globals>,
    pub address: Address,
    pub certificates: Option<Certificates>,
    pub selection: Selection,
    pub syntax: Arc<Syntax>,
    pub partial_key: Option<FieldPath>,
    pub host_key: OptionalPath,
    pub backoff: Duration,
}

impl Settings {
    pub fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        SourceOptions::check(options)?;
        let config: DockerLogsConfig = options.finish()?;
        let from_environment = || env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty());
        let host = config.docker_host.or_else(from_environment);
        let address: Address =
            options.at("docker_host", host.as_deref().unwrap_or(DEFAULT_ADDRESS).parse())?;
        if config.tls.is_some() && matches!(address, Address::Tcp { has_tls: false, .. }) {
            return Err(options
                .error("tls", "`tls` is set, but the engine's address asks for no encryption")
                .with_help("begin `docker_host` with `https://`, or remove `tls`"));
        }
        let globals = Arc::clone(options.globals);
        let marker = config.partial_event_marker_field.filter(|name| !name.is_empty());
        Ok(Self {
            address,
            certificates: config.tls,
            selection: Selection {
                include: config.include_containers,
                exclude: config.exclude_containers.unwrap_or_default(),
                labels: config.include_labels.unwrap_or_default(),
                images: config.include_images.unwrap_or_default(),
                own_ids: own_ids(&globals.invocation.hostname),
            },
            syntax: Arc::new(Syntax {
                joins_parts: config.auto_partial_merge,
                multiline: config.multiline,
            }),
            partial_key: marker.as_deref().map(FieldPath::field),
            host_key: config.host_key.unwrap_or_else(|| globals.log_schema.host_key.clone()),
            backoff: Duration::from_secs(config.retry_backoff_secs).max(MIN_BACKOFF),
            globals,
        })
    }
}
