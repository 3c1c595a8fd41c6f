//! Reads and checks the options that all components of a kind have.

use vector_gcp_config::Diagnostic;

use super::{BufferConfig, BufferKind, Options, SinkOptions, SourceOptions, Switch};

const MIN_DISK_BYTES: usize = 1 << 20;

impl SourceOptions {
    /// For a source that reads `log_namespace` itself.
    pub fn ignore_acknowledgements(options: &mut Options<'_>) {
        options.ignore("acknowledgements", "set it on the sinks, where it is on by default");
    }

    /// Every other source begins its `load` with this.
    pub fn check(options: &mut Options<'_>) -> Result<(), Diagnostic> {
        Self::ignore_acknowledgements(options);
        match options.extract::<Self>()?.log_namespace {
            Some(true) => Err(options
                .error("log_namespace", "`log_namespace` is not supported")
                .with_help("remove it: source fields such as `host` are then fields of the event")),
            _ => Ok(()),
        }
    }
}

impl SinkOptions {
    /// Takes them out of a sink's section.
    pub fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        options.ignore("healthcheck.uri", "the check asks the sink's own endpoint");
        let mut sink: Self = options.extract()?;
        sink.acknowledgements = Switch::Table {
            enabled: sink.acknowledgements.get().or(options.globals.acknowledgements.get()),
        };
        let BufferConfig { kind, max_events, max_size, .. } = sink.buffer;
        if max_events.is_some() && (max_size.is_some() || kind == BufferKind::Disk) {
            return Err(options.error(
                "buffer.max_events",
                "`max_events` is for a memory buffer without `max_size`: remove it",
            ));
        }
        if kind == BufferKind::Disk && max_size.is_none_or(|size| size.get() < MIN_DISK_BYTES) {
            return Err(options.error(
                "buffer.max_size",
                format!("a disk buffer needs a `max_size` of at least {MIN_DISK_BYTES} bytes"),
            ));
        }
        Ok(sink)
    }
}
