//! The headers that say who is calling.

use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::{Secret, Status, secret::REDACTED};

const USER_AGENT: &str = concat!("vector-gcp/", env!("CARGO_PKG_VERSION"));

/// Built once per token, so that a call only clones handles.
pub(crate) struct Grant {
    headers: Vec<(HeaderName, HeaderValue)>,
    secret: Option<Secret>,
}

impl Grant {
    pub(super) fn new(quota_project: Option<HeaderValue>) -> Self {
        let mut headers = vec![(header::USER_AGENT, HeaderValue::from_static(USER_AGENT))];
        headers
            .extend(quota_project.map(|id| (HeaderName::from_static("x-goog-user-project"), id)));
        Self { headers, secret: None }
    }

    /// This grant and a secret header, if the secret can be one.
    pub(super) fn with_secret(
        &self,
        name: HeaderName,
        prefix: &str,
        secret: Secret,
    ) -> Option<Self> {
        let value = HeaderValue::try_from([prefix, secret.expose()].concat());
        let mut value = value.ok().filter(|_| !secret.expose().is_empty())?;
        value.set_sensitive(true);
        let headers = self.headers.iter().cloned().chain([(name, value)]).collect();
        Some(Self { headers, secret: Some(secret) })
    }

    pub(super) fn holds(&self, secret: &Secret) -> bool {
        self.secret.as_ref() == Some(secret)
    }

    /// A request's headers, with room for `more`.
    pub fn headers(&self, more: usize) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(self.headers.len() + more);
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        headers
    }

    /// Servers may quote the credentials that they refuse.
    pub(super) fn redact(&self, status: Status) -> Status {
        match &self.secret {
            Some(secret) => {
                Status { message: status.message.replace(secret.expose(), REDACTED), ..status }
            }
            None => status,
        }
    }
}
