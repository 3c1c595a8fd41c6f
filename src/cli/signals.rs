//! What can interrupt a running pipeline: signals, and changes to its config.

use std::{fs, io, os::unix::fs::MetadataExt, path::PathBuf, time::Duration};

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::{Interval, MissedTickBehavior},
};
use vector_gcp_config::Loader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// Drain and exit.
    Stop,
    /// Exit at once.
    Quit,
    Reload,
}

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    quit: Signal,
    hangup: Signal,
    watcher: Option<Watcher>,
    has_stopped: bool,
}

impl Signals {
    pub fn listen(watcher: Option<Watcher>) -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            quit: signal(SignalKind::quit())?,
            hangup: signal(SignalKind::hangup())?,
            watcher,
            has_stopped: false,
        })
    }

    /// A second request to stop is a request to quit. Cancel-safe.
    pub async fn next(&mut self) -> Interruption {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            _ = self.quit.recv() => return Interruption::Quit,
            _ = self.hangup.recv() => return Interruption::Reload,
            Some(()) = futures::future::OptionFuture::from(self.watcher.as_mut().map(Watcher::changed)) => return Interruption::Reload,
        }
        if std::mem::replace(&mut self.has_stopped, true) {
            Interruption::Quit
        } else {
            Interruption::Stop
        }
    }
}

/// Each file's inode, size and time of change, which also notice a swapped symbolic link.
type Snapshot = Vec<(PathBuf, Option<(u64, u64, i64, i64)>)>;

/// Polls the config's files, which works on every file system and for Kubernetes volumes.
pub struct Watcher {
    loader: Loader,
    ticks: Interval,
    loaded: Snapshot,
    latest: Snapshot,
}

impl Watcher {
    pub fn new(loader: Loader, period: Duration) -> Self {
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let loaded = snapshot(&loader);
        Self { loader, ticks, latest: loaded.clone(), loaded }
    }

    /// Waits for a change that has then held for one period, so that no half-written file is read.
    async fn changed(&mut self) {
        loop {
            self.ticks.tick().await;
            let before = std::mem::replace(&mut self.latest, snapshot(&self.loader));
            if self.latest == before && self.latest != self.loaded {
                self.loaded = before;
                return;
            }
        }
    }
}

fn snapshot(loader: &Loader) -> Snapshot {
    let stamp = |path: PathBuf| {
        let stamp = fs::metadata(&path)
            .ok()
            .map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()));
        (path, stamp)
    };
    loader.paths().into_iter().map(stamp).collect()
}
