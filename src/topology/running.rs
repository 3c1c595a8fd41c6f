//! Watches a pipeline's tasks until they have all ended.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio::{task::JoinSet, time::Instant};

use super::{ComponentError, Shutdown};
use crate::component::Task;

pub struct Running {
    tasks: JoinSet<Result<(), ComponentError>>,
    /// Stopped with the last task, so that the next pipeline finds its port free.
    api: JoinSet<()>,
    pub shutdown: Shutdown,
    /// When the shutdown was first noticed.
    stopping_since: Option<Instant>,
    /// Some component has ended with an error.
    pub has_failed: bool,
}

impl Running {
    pub(super) fn spawn(tasks: Vec<(String, Task)>, api: JoinSet<()>, shutdown: Shutdown) -> Self {
        let tasks = tasks.into_iter().map(async |(name, task)| {
            let result = AssertUnwindSafe(task)
                .catch_unwind()
                .await
                .unwrap_or_else(|_| Err("crashed".into()));
            result.map_err(|source| ComponentError { name, source })
        });
        Self { tasks: tasks.collect(), api, shutdown, stopping_since: None, has_failed: false }
    }

    /// Waits for every task, and returns false if shutting down took longer than `limit`.
    /// Cancel-safe.
    pub async fn wait(&mut self, limit: Option<Duration>) -> bool {
        loop {
            let deadline =
                self.stopping_since.zip(limit).and_then(|(since, limit)| since.checked_add(limit));
            tokio::select! {
                ended = self.tasks.join_next() => match ended {
                    None => {
                        self.api.shutdown().await;
                        return true;
                    }
                    Some(Ok(Err(error))) => {
                        tracing::error!("{error}");
                        self.has_failed = true;
                        self.shutdown.begin();
                    }
                    Some(_) => {}
                },
                () = self.shutdown.begun(), if self.stopping_since.is_none() => self.stopping_since = Some(Instant::now()),
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => return false,
            }
        }
    }

    /// Drops every task where it stands. What they held stays unacknowledged.
    pub async fn abort(&mut self) {
        self.tasks.shutdown().await;
        self.api.shutdown().await;
    }
}
