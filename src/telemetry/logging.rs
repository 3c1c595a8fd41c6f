//! Logs go to standard error, and no one place in the code can flood it.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use clap::{ArgAction, Args, ValueEnum};
use tracing::{Event, Metadata, Subscriber, callsite::Identifier, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt,
    layer::{Context, SubscriberExt},
    util::SubscriberInitExt,
};

/// How many lines one place in the code may log in each window.
const BURST: u32 = 20;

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
    /// Each kind of message is logged at most 20 times in this many seconds
    #[arg(
        short,
        long,
        env = "VECTOR_INTERNAL_LOG_RATE_LIMIT",
        default_value_t = 10,
        value_name = "SECONDS"
    )]
    internal_log_rate_limit: u64,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogArgs {
    pub fn install(&self) {
        let level = match (self.quiet, self.verbose) {
            (0, 0) => LevelFilter::INFO,
            (0, 1) => LevelFilter::DEBUG,
            (0, _) => LevelFilter::TRACE,
            (1, _) => LevelFilter::WARN,
            (2, _) => LevelFilter::ERROR,
            _ => LevelFilter::OFF,
        };
        let chosen =
            std::env::var("VECTOR_LOG").ok().and_then(|filter| filter.parse::<Targets>().ok());
        let targets = chosen.unwrap_or_else(|| Targets::new().with_default(level));
        let is_coloured = match self.color {
            clap::ColorChoice::Auto => {
                io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()
            }
            choice => choice == clap::ColorChoice::Always,
        };
        // On a terminal, a log line first wipes the line of progress.
        let stderr = || {
            if io::stderr().is_terminal() {
                eprint!("\r\x1b[K");
            }
            io::stderr()
        };
        let lines = fmt::layer().with_writer(stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(is_coloured).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let limit = RateLimit {
            window: Duration::from_secs(self.internal_log_rate_limit),
            seen: Mutex::default(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(limit)
            .with(targets)
            .with(filter_fn(is_ours))
            .init();
    }
}

/// Other crates may log headers and frames, and with them credentials. `log()` in VRL is the user's.
fn is_ours(metadata: &Metadata<'_>) -> bool {
    ["vector_gcp", "vrl"].iter().any(|prefix| metadata.target().starts_with(prefix))
}

struct RateLimit {
    window: Duration,
    /// When each place's window began, and how many lines it has logged since.
    seen: Mutex<HashMap<Identifier, (Instant, u32)>>,
}

impl<S: Subscriber> Layer<S> for RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let now = Instant::now();
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let (began, count) = seen.entry(event.metadata().callsite()).or_insert((now, 0));
        if now.duration_since(*began) >= self.window {
            (*began, *count) = (now, 0);
        }
        *count = count.saturating_add(1);
        *count <= BURST
    }
}
