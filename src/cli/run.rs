//! Runs the pipeline until it ends or is stopped, replacing it when the config changes.

use std::{num::NonZeroU64, time::Duration};

use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Exit, emulator,
    files::{ConfigFiles, Secrets, reject},
    progress::{self, Progress},
    signals::{Ending, Interruption, Signals, Watcher},
    toggle,
    tuning::Tuning,
};
use crate::{
    component::Claim,
    config::{Config, Invocation},
    topology::{HealthCheck, Running, Topology},
};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    files: ConfigFiles,
    /// Send to a built-in emulator and print what arrives; needs no account and moves no checkpoint
    #[arg(long)]
    emulate: bool,
    /// Reload when a config file changes, as on SIGHUP
    #[arg(short, long, env = "VECTOR_WATCH_CONFIG", value_parser = toggle())]
    watch_config: bool,
    /// How often --watch-config looks
    #[arg(
        long,
        env = "VECTOR_WATCH_CONFIG_POLL_INTERVAL_SECONDS",
        default_value = "1",
        value_name = "SECONDS"
    )]
    watch_config_poll_interval_seconds: std::num::NonZeroU32,
    /// Refuse to start unless every sink's health check passes
    #[arg(short, long, env = "VECTOR_REQUIRE_HEALTHY", value_name = "BOOL", value_parser = toggle())]
    require_healthy: Option<bool>,
    /// How long draining may take after SIGINT or SIGTERM
    #[arg(
        long,
        env = "VECTOR_GRACEFUL_SHUTDOWN_LIMIT_SECS",
        default_value = "60",
        value_name = "SECONDS"
    )]
    graceful_shutdown_limit_secs: NonZeroU64,
    /// Let draining take as long as it needs
    #[arg(long, env = "VECTOR_NO_GRACEFUL_SHUTDOWN_LIMIT", value_parser = toggle())]
    no_graceful_shutdown_limit: bool,
    /// With no components, wait for a reload instead of failing
    #[arg(long, env = "VECTOR_ALLOW_EMPTY_CONFIG", value_parser = toggle())]
    allow_empty_config: bool,
    /// The most that a compressed request may expand to
    #[arg(long, env = "VECTOR_MAX_DECOMPRESSED_SIZE_BYTES", default_value_t = 100 << 20, value_name = "BYTES")]
    max_decompressed_size_bytes: usize,
    #[command(flatten)]
    tuning: Tuning,
}

struct Supervisor {
    args: Args,
    invocation: Invocation,
    /// Health checks that only log.
    checks: Option<AbortOnDropHandle<Vec<bool>>>,
}

pub(super) async fn run(
    args: Args,
    invocation: Invocation,
    is_talkative: bool,
) -> Result<(), Exit> {
    args.tuning.apply();
    let period = Duration::from_secs(args.watch_config_poll_interval_seconds.get().into());
    let watcher =
        args.watch_config.then(|| Watcher::new(args.files.loader(Secrets::Resolve), period));
    let mut signals = Signals::listen(watcher).map_err(|error| Exit::Incomplete.because(error))?;
    let trial = if args.emulate { Some(emulator::Trial::start().await?) } else { None };
    let invocation = Invocation {
        max_decompressed_bytes: args.max_decompressed_size_bytes,
        emulation: trial.as_ref().map(emulator::Trial::emulation),
        ..invocation
    };

    let mut supervisor = Supervisor { args, invocation, checks: None };
    let mut config = supervisor.load()?;
    signals.watch(&config);
    // Credentials and health checks can take a while, and nothing has been read yet.
    let mut running = tokio::select! {
        topology = supervisor.open(&config) => start(topology?)?,
        _ = signals.next_to_end() => return Ok(()),
    };
    let progress = is_talkative.then(|| Progress::start(&config)).flatten();
    let result = supervisor.supervise(&mut config, &mut running, &mut signals).await;
    progress.into_iter().for_each(Progress::finish);
    result
}

fn start(topology: Topology<'_>) -> Result<Running, Exit> {
    topology.start().map_err(|error| Exit::Config.because(error))
}

impl Supervisor {
    fn load(&self) -> Result<Config, Exit> {
        let config = self.args.files.load(Secrets::Resolve, self.invocation.clone())?;
        if !(self.args.allow_empty_config && config.components.is_empty()) {
            config.require_pipeline().map_err(reject)?;
        }
        config.warnings.iter().for_each(|warning| tracing::warn!("in the config:\n{warning}"));
        Ok(config)
    }

    async fn open<'a>(&mut self, config: &'a Config) -> Result<Topology<'a>, Exit> {
        let mut topology =
            Topology::open(config).await.map_err(|error| Exit::Config.because(error))?;
        let checks = join_all(topology.health_checks.drain(..).map(HealthCheck::log));
        if !self.args.require_healthy.unwrap_or(config.globals.healthchecks.require_healthy) {
            self.checks = Some(AbortOnDropHandle::new(tokio::spawn(checks)));
        } else if checks.await.contains(&false) {
            return Err(Exit::Config.because("a health check failed, and `require_healthy` is set"));
        }
        Ok(topology)
    }

    async fn supervise(
        &mut self,
        config: &mut Config,
        running: &mut Running,
        signals: &mut Signals,
    ) -> Result<(), Exit> {
        loop {
            let is_waiting_for_config =
                config.components.is_empty() && !running.shutdown.has_begun();
            let interruption = tokio::select! {
                is_drained = running.wait(self.limit()), if !is_waiting_for_config => return conclude(config, running, is_drained),
                interruption = signals.next() => interruption,
            };
            match interruption {
                Interruption::End(Ending::Stop) => stop(running),
                Interruption::End(Ending::Quit) => return conclude(config, running, false),
                Interruption::Reload if running.shutdown.has_begun() => {}
                Interruption::Reload => self.reload(config, running, signals).await?,
            }
        }
    }

    /// Drains the pipeline and starts the new one. Whatever is wrong with that, the old one runs.
    async fn reload(
        &mut self,
        config: &mut Config,
        running: &mut Running,
        signals: &mut Signals,
    ) -> Result<(), Exit> {
        let refused = || {
            tracing::error!("the new config was refused, and the old one goes on");
            Ok(())
        };
        let Ok(next) = self.load() else { return refused() };
        signals.watch(&next);
        let Ok(topology) = self.open(&next).await else { return refused() };

        tracing::info!("reloading: delivering what the old pipeline has read");
        running.shutdown.begin_reload();
        // Senders repeat what was not acknowledged, but nobody repeats these events.
        let holds_only_copy = config.components.iter().any(|component| {
            component.claim() == Some(Claim::Stdin) || !component.sink.acknowledges()
        });
        let is_drained = loop {
            let limit = self.limit().filter(|_| !(holds_only_copy && running.shutdown.is_reload()));
            tokio::select! {
                is_drained = running.wait(limit) => break is_drained,
                ending = signals.next_to_end() => match ending {
                    Ending::Stop => stop(running),
                    Ending::Quit => return conclude(config, running, false),
                },
            }
        };
        if !running.shutdown.is_reload() {
            return Ok(());
        }
        if !is_drained {
            tracing::warn!(
                "the old pipeline did not drain in time; {}",
                progress::undelivered(config)
            );
            running.abort().await;
        }

        let Ok(started) = start(topology) else {
            *running = start(self.open(config).await?)?;
            return refused();
        };
        (*config, *running) = (next, started);
        tracing::info!("reloaded the config");
        Ok(())
    }

    fn limit(&self) -> Option<Duration> {
        (!self.args.no_graceful_shutdown_limit)
            .then(|| Duration::from_secs(self.args.graceful_shutdown_limit_secs.get()))
    }
}

fn stop(running: &Running) {
    tracing::info!("stopping: delivering what has been read; a second signal quits at once");
    running.shutdown.begin();
}

fn conclude(config: &Config, running: &Running, is_drained: bool) -> Result<(), Exit> {
    if !is_drained {
        return Err(Exit::Incomplete.because(format_args!(
            "stopped before the pipeline had drained; {}",
            progress::undelivered(config)
        )));
    }
    if running.has_failed { Err(Exit::Incomplete) } else { Ok(()) }
}
