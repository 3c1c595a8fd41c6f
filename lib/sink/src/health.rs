//! The answer to "would this sink work?".

/// What a health check found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Whom the service takes us for.
    pub identity: String,
    /// One for each destination that is known in advance.
    pub findings: Vec<Finding>,
}

/// What a health check found out about one destination.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// False if sending there is expected to fail.
    pub healthy: bool,
    /// One sentence for people.
    pub summary: String,
    /// A command that fixes it.
    pub command: Option<String>,
}

impl Health {
    /// Whether nothing is expected to fail.
    pub fn is_healthy(&self) -> bool {
        self.findings.iter().all(|finding| finding.healthy)
    }
}

impl Finding {
    /// Sending there is expected to work.
    pub fn healthy(summary: String) -> Self {
        Self { healthy: true, summary, command: None }
    }

    /// Sending there is expected to fail.
    pub fn unhealthy(summary: String) -> Self {
        Self { healthy: false, summary, command: None }
    }

    /// Adds the command that fixes it.
    pub fn fixed_by(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }
}
