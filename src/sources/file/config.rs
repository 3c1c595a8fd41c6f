//! The options of the `file` source.

use std::{num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use glob::Pattern;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::{Globals, Options, SourceOptions};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::OptionalPath;

use super::lines::{Charset, DelimiterError, Multiline, Syntax};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FileConfig {
    /// Globs of the files to read. Cover rotated names too (`app.log*`), so that a file which
    /// comes and goes while the program is stopped is still read; no line is sent twice for it.
    pub include: Vec<Glob>,
    /// Globs of files to leave out.
    #[serde(default)]
    pub exclude: Vec<Glob>,
    /// Where to begin in the files that exist at the first start. Later ones are read whole.
    #[serde(default)]
    #[schemars(extend("default" = "beginning"))]
    pub read_from: ReadFrom,
    /// Start as if there were no checkpoints. They are still written.
    #[serde(default)]
    pub ignore_checkpoints: bool,
    /// Skip what a file without a checkpoint holds, if it was last written longer ago than this.
    #[serde(alias = "ignore_older")]
    pub ignore_older_secs: Option<u64>,
    /// Do not report symbolic links that lead nowhere.
    #[serde(default)]
    pub ignore_not_found: bool,
    /// Longer lines are skipped and counted. Unset, a line over 100 MiB is an error.
    pub max_line_bytes: Option<NonZeroUsize>,
    /// Read older files to their end before newer ones, instead of taking turns. A rotated file
    /// always comes before its successor.
    #[serde(default)]
    pub oldest_first: bool,
    /// How often to look for new files. A rotation is followed at once.
    #[serde(default = "one_second", alias = "glob_minimum_cooldown")]
    pub glob_minimum_cooldown_ms: u32,
    /// What ends a line. A CR before an LF is dropped.
    #[serde(default = "line_feed")]
    line_delimiter: String,
    #[serde(default)]
    encoding: EncodingConfig,
    /// Joins lines into one event, of at most 4 MiB.
    multiline: Option<Multiline>,
    #[serde(default, alias = "fingerprinting")]
    pub fingerprint: Fingerprint,
    /// Delete a file once all its lines are delivered and it has not been written for this long.
    #[serde(alias = "remove_after")]
    remove_after_secs: Option<u64>,
    /// Give up a file this long after it was renamed out of `include`, even if lines are unread.
    /// By default it is read until it has not been written for a minute.
    pub rotate_wait_secs: Option<u64>,
    /// An existing directory for the checkpoints; by default the global `data_dir`.
    data_dir: Option<PathBuf>,
    /// The field for the file's path; `""` for none.
    #[serde(default = "file_key")]
    #[schemars(extend("default" = "file"))]
    pub file_key: OptionalPath,
    /// The field for this machine's name; by default `log_schema.host_key`.
    pub host_key: Option<OptionalPath>,
    /// The field for the byte offset at which the line begins; by default none.
    #[serde(default)]
    pub offset_key: OptionalPath,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub(super) struct Glob(pub Pattern);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReadFrom {
    #[default]
    Beginning,
    End,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct EncodingConfig {
    /// The files' character set, such as `utf-16le` or `windows-1252`.
    #[schemars(extend("default" = "utf-8"))]
    charset: Charset,
}

/// How a file that was copied, compressed or restored is recognised as one already read.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Fingerprint {
    /// With `checksum`, a copy of a file that was deleted or truncated, compressed or not, is
    /// read from where the original was left. With `device_and_inode` it is a new file.
    #[schemars(extend("default" = "checksum"))]
    pub strategy: Strategy,
    /// How many first lines different files may share. A copy must share more.
    pub lines: u64,
    /// How many first bytes different files may share. A copy must share more.
    pub ignored_header_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Strategy {
    Checksum,
    DeviceAndInode,
}

pub(super) struct Settings {
    pub config: FileConfig,
    pub globals: Arc<Globals>,
    pub data_dir: PathBuf,
    pub syntax: Arc<Syntax>,
    pub remove_after: Option<Duration>,
}

impl Settings {
    pub fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        SourceOptions::check(options)?;
        options.ignore("max_read_bytes", "files take turns of 256 KiB");
        options.ignore("internal_metrics", "metrics have no `file` label");
        options.ignore("fingerprint.bytes", "Vector does not use it either");
        options.refuse(
            "start_at_beginning",
            "for `true`, set `ignore_checkpoints = true`; for `false`, remove it",
        )?;
        for key in ["message_start_indicator", "multi_line_timeout"] {
            options.refuse(
                key,
                "set `multiline`, with `mode = \"halt_before\"` and the indicator as both patterns",
            )?;
        }
        let config: FileConfig = options.finish()?;
        if config.include.is_empty() {
            return Err(options.error("include", "`include` needs at least one path or glob"));
        }
        options.at("line_delimiter", Self::new(config, options.globals))
    }

    pub fn new(mut config: FileConfig, globals: &Arc<Globals>) -> Result<Self, DelimiterError> {
        let syntax = Syntax::new(
            &config.line_delimiter,
            config.max_line_bytes.into(),
            config.encoding.charset,
            config.multiline.take(),
        );
        let is_trial = globals.invocation.emulation.is_some();
        Ok(Self {
            globals: Arc::clone(globals),
            data_dir: globals.data_dir(config.data_dir.as_deref()),
            syntax: Arc::new(syntax?),
            remove_after: config.remove_after_secs.filter(|_| !is_trial).map(Duration::from_secs),
            config,
        })
    }
}

impl TryFrom<String> for Glob {
    type Error = glob::PatternError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Pattern::new(&text).map(Self)
    }
}

impl Default for Fingerprint {
    fn default() -> Self {
        Self { strategy: Strategy::Checksum, lines: 1, ignored_header_bytes: 0 }
    }
}

fn one_second() -> u32 {
    1000
}

fn line_feed() -> String {
    "\n".into()
}

fn file_key() -> OptionalPath {
    OptionalPath::field("file")
}
