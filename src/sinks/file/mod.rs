//! The `file` sink. It syncs before it acknowledges, so it can hold dead letters.

mod append;

use std::{
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use append::{Compression, append};
use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{Snafu, ensure};
use vector_gcp_codec::template::{Confinement, RenderError, Template, TemplateText};
use vector_gcp_component::{BoxError, ComponentType, Options, Timezone};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Event;

use super::stream::{self, Format, StreamConfig, Streams, WriteError};

pub const TYPE: ComponentType = ComponentType {
    name: "file",
    summary: "Appends events to files, and syncs them before it acknowledges.",
    example: "path = \"events-%Y-%m-%d.ndjson\"\nencoding.codec = \"json\"",
    schemas: |generator| {
        vec![generator.subschema_for::<FileSinkConfig>(), generator.subschema_for::<StreamConfig>()]
    },
    load: |options| stream::load(options, load),
};

const MAX_PATH_BYTES: usize = 1024;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FileSinkConfig {
    /// The file to append to. Missing directories are created.
    path: TemplateText,
    /// Compresses what is written.
    #[serde(default)]
    #[schemars(extend("default" = "none"))]
    compression: Compression,
    /// The zone of strftime in `path`; by default the global one.
    timezone: Option<Timezone>,
    /// An absolute directory that every path must lie in.
    base_dir: Option<PathBuf>,
    /// Lets `path` begin with a field, and fields hold `..`.
    #[serde(default)]
    dangerously_allow_unconfined_template_resolution: Confinement,
}

struct FileSink {
    format: Format,
    path: Template,
    compression: Compression,
    base_dir: Option<PathBuf>,
    /// How many `..` the template itself has; `None` if a path may have any number.
    parents: Option<usize>,
}

#[derive(Debug, Snafu)]
enum PathError {
    #[snafu(context(false), display("`path` cannot be filled in: {source}"))]
    Render { source: RenderError },
    #[snafu(display(
        "a field would take `path` out of its directory, or past {MAX_PATH_BYTES} bytes"
    ))]
    Escapes,
}

fn load(options: &mut Options<'_>, format: Format) -> Result<FileSink, Diagnostic> {
    options.ignore("idle_timeout_secs", "a file is open only while it is written");
    options.ignore("internal_metrics", "no metric is labelled by file");
    options.refuse("truncate", "put a date in `path`, or rotate the file with logrotate")?;
    let config: FileSinkConfig = options.finish()?;
    if config.base_dir.as_ref().is_some_and(|base| base.is_relative()) {
        return Err(options.error("base_dir", "`base_dir` must be an absolute path"));
    }
    let confinement = config.dangerously_allow_unconfined_template_resolution;
    let prefix_rule = if config.base_dir.is_some() { Confinement::Unconfined } else { confinement };
    let path = options.at(
        "path",
        Template::destination(&config.path, &options.globals.log_schema, prefix_rule),
    )?;
    Ok(FileSink {
        format,
        path: path.in_timezone(config.timezone.unwrap_or(options.globals.timezone).0),
        compression: config.compression,
        base_dir: config.base_dir,
        parents: (confinement == Confinement::Confined).then(|| parents(&config.path.0)),
    })
}

fn parents(path: impl AsRef<Path>) -> usize {
    path.as_ref().components().filter(|part| *part == Component::ParentDir).count()
}

impl Streams for FileSink {
    type Name = PathBuf;

    const TYPE: &str = TYPE.name;

    fn format(&self) -> &Format {
        &self.format
    }

    fn name(&self, event: &Event, buffer: &mut Vec<u8>) -> Result<PathBuf, BoxError> {
        Ok(self.path_of(event, buffer)?)
    }

    fn write(&self, path: &PathBuf, bytes: &[u8]) -> Result<(), WriteError> {
        append(path, bytes, self.compression, self.format.framing).map_err(|error| {
            let problem = format!("cannot write to {}: {error}", path.display());
            let is_bad_name = matches!(
                error.kind(),
                ErrorKind::InvalidFilename
                    | ErrorKind::InvalidInput
                    | ErrorKind::IsADirectory
                    | ErrorKind::NotADirectory
                    | ErrorKind::AlreadyExists
                    | ErrorKind::PermissionDenied
            );
            let is_events_choice = is_bad_name && self.path.fixed().is_none();
            if is_events_choice {
                WriteError::Name { problem }
            } else {
                WriteError::Outage { problem }
            }
        })
    }
}

impl FileSink {
    fn path_of(&self, event: &Event, buffer: &mut Vec<u8>) -> Result<PathBuf, PathError> {
        let text = self.path.render(event, buffer)?;
        ensure!(
            self.parents
                .is_none_or(|allowed| parents(text) <= allowed && text.len() <= MAX_PATH_BYTES),
            EscapesSnafu
        );
        let Some(base) = &self.base_dir else { return Ok(text.into()) };
        let path = base.join(text);
        ensure!(path.strip_prefix(base).is_ok_and(|rest| parents(rest) == 0), EscapesSnafu);
        Ok(path)
    }
}
