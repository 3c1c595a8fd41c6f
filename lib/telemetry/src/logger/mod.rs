//! The log goes to standard error. It shows no secret, and no component can flood it.

mod feed;
mod limit;
mod throttle;
mod writer;

use std::{
    fmt::Display,
    io::{self, IsTerminal},
    time::Duration,
};

use clap::{ArgAction, Args, ValueEnum};
use tracing::{Metadata, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt,
    layer::SubscriberExt,
    util::SubscriberInitExt,
};
use vector_gcp_config::Secrets;

pub use self::feed::{Author, Feed, Line};
use self::{
    feed::Tap,
    throttle::{Reporter, Throttle},
    writer::Stderr,
};

/// The flags that shape the log.
#[derive(Debug, Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// Log more: -v for debug, -vv for trace. VECTOR_LOG overrides it
    #[arg(short, long, action = ArgAction::Count, global = true)]
    verbose: u8,
    /// Log less: -q for warnings, -qq for errors, -qqq for nothing
    #[arg(short, long, action = ArgAction::Count, global = true)]
    pub quiet: u8,
    /// The form of log lines
    #[arg(long, env = "VECTOR_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// Whether log lines are coloured
    #[arg(long, env = "VECTOR_COLOR", default_value = "auto")]
    color: clap::ColorChoice,
    /// A component logs each kind of message at most 20 times in this many seconds
    #[arg(
        short,
        long,
        env = "VECTOR_INTERNAL_LOG_RATE_LIMIT",
        default_value_t = 10,
        value_name = "SECONDS"
    )]
    internal_log_rate_limit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// The installed log. Dropping it reports the lines that are still being suppressed.
#[must_use]
pub struct Logger {
    secrets: Secrets,
    feed: Feed,
    _reporter: Reporter,
}

impl Logger {
    /// What the log hides. [Add](Secrets::add) each config's secrets as soon as it is loaded.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Its latest lines.
    pub fn feed(&self) -> &Feed {
        &self.feed
    }
}

/// `text` without the secrets that the installed log hides, for what a command prints beside it.
pub fn scrub(text: impl Display) -> String {
    let text = text.to_string();
    tracing::dispatcher::get_default(|log| match log.downcast_ref::<Throttle>() {
        Some(throttle) => throttle.secrets.scrub(&text).into_owned(),
        None => text.clone(),
    })
}

impl LogArgs {
    /// Starts the process's log.
    ///
    /// # Panics
    ///
    /// If it has one already.
    pub fn install(&self) -> Logger {
        let secrets = Secrets::default();
        let stderr = Stderr { secrets: secrets.clone(), format: self.log_format };
        let lines = fmt::layer().with_writer(move || stderr.clone()).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(self.is_coloured()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let window = Duration::from_secs(self.internal_log_rate_limit);
        let (throttle, reporter) = Throttle::start(window, secrets.clone());
        let feed = Feed::default();
        tracing_subscriber::registry()
            .with(Tap { feed: feed.clone(), secrets: secrets.clone() })
            .with(lines)
            .with(throttle)
            .with(self.targets())
            .with(filter_fn(is_ours))
            .init();
        // An event can make a VRL function panic, so panics too are limited and scrubbed.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!("{}", panic.to_string().replacen('\n', " ", 1))
        }));
        Logger { secrets, feed, _reporter: reporter }
    }

    fn targets(&self) -> Targets {
        let level = match (self.quiet, self.verbose) {
            (0, 0) => LevelFilter::INFO,
            (0, 1) => LevelFilter::DEBUG,
            (0, _) => LevelFilter::TRACE,
            (1, _) => LevelFilter::WARN,
            (2, _) => LevelFilter::ERROR,
            _ => LevelFilter::OFF,
        };
        let chosen = std::env::var("VECTOR_LOG").ok().and_then(|filter| filter.parse().ok());
        chosen.unwrap_or_else(|| Targets::new().with_default(level))
    }

    fn is_coloured(&self) -> bool {
        match self.color {
            clap::ColorChoice::Auto => {
                io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
            }
            choice => choice == clap::ColorChoice::Always,
        }
    }
}

/// Other crates may log headers and frames, and with them credentials. `log()` in VRL is the user's.
fn is_ours(metadata: &Metadata<'_>) -> bool {
    ["vector_gcp", "vrl"].iter().any(|prefix| metadata.target().starts_with(prefix))
}
