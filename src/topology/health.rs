//! A sink's health check, with its time limit.

use std::time::Duration;

use futures::future::BoxFuture;
use vector_gcp_sink::{Finding, Health};

pub struct HealthCheck {
    /// The sink's name in messages.
    pub name: String,
    pub(super) health: BoxFuture<'static, Health>,
    pub(super) timeout: Duration,
}

impl HealthCheck {
    pub async fn run(&mut self) -> Health {
        tokio::time::timeout(self.timeout, &mut self.health).await.unwrap_or_else(|_| Health {
            identity: "an account that could not be confirmed".into(),
            findings: vec![Finding::unhealthy(format!(
                "the endpoint did not answer within {:?}",
                self.timeout
            ))],
        })
    }

    /// Runs the check, logs what it finds and returns whether it passed.
    pub async fn log(mut self) -> bool {
        let health = self.run().await;
        for Finding { healthy, summary, command } in &health.findings {
            let fix = command
                .as_ref()
                .map(|command| format!(". To fix it: {command}"))
                .unwrap_or_default();
            match healthy {
                true => tracing::info!("{} is healthy: {summary}", self.name),
                false => tracing::error!(
                    "{} failed its health check as {}: {summary}{fix}",
                    self.name,
                    health.identity
                ),
            }
        }
        health.is_healthy()
    }
}
