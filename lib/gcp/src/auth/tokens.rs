//! The current token, renewed by one caller at a time.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::FutureExt;
use google_cloud_auth::credentials::AccessTokenCredentials;
use http::header;
use tokio::time::Instant;

use super::{Grant, source::Source};
use crate::{Code, Secret, Status, lock};

/// How long a token is used before the auth library is asked again. Asking copies the token
/// several times, and the library renews minutes ahead of expiry.
const RECHECK_AFTER: Duration = Duration::from_millis(100);

type Outcome = Result<Arc<Grant>, Status>;

pub(super) struct Tokens {
    source: Source,
    base: Grant,
    latest: Mutex<Option<(Outcome, Instant)>>,
    /// The credentials behind `latest`. Whoever holds this lock is the one who renews.
    renewer: tokio::sync::Mutex<Option<AccessTokenCredentials>>,
}

impl Tokens {
    pub fn new(source: Source, base: Grant) -> Self {
        Self { source, base, latest: Mutex::default(), renewer: Default::default() }
    }

    pub async fn get(&self) -> Outcome {
        let asked = Instant::now();
        match self.answer_for(asked) {
            Some(outcome) => outcome,
            // Boxed so that the rare path does not swell the future of every call.
            None => Box::pin(self.renew(asked)).await,
        }
    }

    /// Forgets `refused` if it is still current, so that many refusals cost one new token.
    pub fn discard(&self, refused: &Arc<Grant>) {
        lock(&self.latest).take_if(|(outcome, _)| {
            outcome.as_ref().is_ok_and(|grant| Arc::ptr_eq(grant, refused))
        });
    }

    /// A recent token will do for anyone. A failure is only for those who waited on it.
    fn answer_for(&self, asked: Instant) -> Option<Outcome> {
        let latest = lock(&self.latest);
        let (outcome, at) = latest.as_ref()?;
        let shelf_life = if outcome.is_ok() { RECHECK_AFTER } else { Duration::ZERO };
        (asked < *at + shelf_life).then(|| outcome.clone())
    }

    async fn renew(&self, asked: Instant) -> Outcome {
        let mut credentials = self.renewer.lock().await;
        if let Some(outcome) =
            self.answer_for(asked).or_else(|| self.recheck(credentials.as_ref()?))
        {
            return outcome;
        }
        *credentials = None;
        let outcome = self.source.fetch().await.and_then(|(token, fresh)| {
            *credentials = Some(fresh);
            self.bearer(token)
        });
        *lock(&self.latest) = Some((outcome.clone(), Instant::now()));
        outcome
    }

    /// The library's token, unless ours was discarded or the library has none at hand, which
    /// means that its renewal has failed, hangs or is late.
    fn recheck(&self, credentials: &AccessTokenCredentials) -> Option<Outcome> {
        let token = Secret::from(credentials.access_token().now_or_never()?.ok()?.token);
        let mut latest = lock(&self.latest);
        let (outcome, at) = latest.as_mut()?;
        if !outcome.as_ref().ok()?.holds(&token) {
            *outcome = self.bearer(token);
        }
        *at = Instant::now();
        Some(outcome.clone())
    }

    fn bearer(&self, token: Secret) -> Outcome {
        let grant = self.base.with_secret(header::AUTHORIZATION, "Bearer ", token);
        let malformed = || Status::new(Code::Unauthenticated, "the token issued is malformed");
        grant.map(Arc::new).ok_or_else(malformed)
    }
}
