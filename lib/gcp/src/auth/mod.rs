//! Finding credentials, and keeping a token from them.

mod discovery;
mod error;
mod explain;
mod file;
mod grant;
mod identity;
mod metadata;
mod source;
mod tokens;

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use snafu::{OptionExt, ensure};

pub use discovery::default_credentials_files;
pub use error::CredentialsError;
pub(crate) use grant::Grant;
pub use identity::Identity;

use crate::{
    Code, ConnectionOptions, Environment, Status,
    endpoint::{GOOGLE_DOMAIN, is_host_name},
};
use discovery::Found;
use error::{HeaderSnafu, OtherUniverseSnafu, UniverseSnafu, UniverseVariableSnafu};
use identity::Kind;
use tokens::Tokens;

pub(crate) struct Credentials {
    identity: Identity,
    universe: String,
    supply: Supply,
}

enum Supply {
    Fixed(Arc<Grant>),
    Tokens(Box<Tokens>),
}

impl Credentials {
    /// No credentials, for the given reason.
    pub fn none(options: &ConnectionOptions, reason: &str) -> Result<Self, CredentialsError> {
        let grant = base_grant(options.quota_project.clone())?;
        Ok(Self::fixed(Identity::new(Kind::None, None, reason), grant))
    }

    pub async fn find(
        options: &ConnectionOptions,
        environment: &Environment,
    ) -> Result<Self, CredentialsError> {
        let quota_project = options.quota_project.clone();
        let quota_project =
            quota_project.or_else(|| environment.text("GOOGLE_CLOUD_QUOTA_PROJECT"));
        let named = environment.text("GOOGLE_CLOUD_UNIVERSE_DOMAIN");
        ensure!(named.as_deref().is_none_or(is_host_name), UniverseVariableSnafu);
        let assumed = named.as_deref().unwrap_or(GOOGLE_DOMAIN);
        let in_assumed = |credentials| Self { universe: assumed.to_owned(), ..credentials };
        let (source, identity) = match discovery::search(options, environment, assumed).await? {
            Found::Nothing => return Self::none(options, "`skip_authentication`").map(in_assumed),
            Found::ApiKey(key) => {
                let name = HeaderName::from_static("x-goog-api-key");
                let grant = base_grant(quota_project)?.with_secret(name, "", key);
                let grant = grant.context(HeaderSnafu { what: "`api_key`" })?;
                let identity = Identity::new(Kind::ApiKey, None, "`api_key`");
                return Ok(in_assumed(Self::fixed(identity, grant)));
            }
            Found::Source(source, identity) => (source, identity),
        };

        let universe = source.universe().to_owned();
        if let Some(named) = named {
            ensure!(named == universe, OtherUniverseSnafu { universe, named });
        }
        let names_google = options.endpoint.is_some() && !options.names_foreign_host();
        ensure!(universe == GOOGLE_DOMAIN || !names_google, UniverseSnafu { universe });
        let quota_project = quota_project.or_else(|| source.quota_project());
        let tokens = Tokens::new(source, base_grant(quota_project)?);
        Ok(Self { identity, universe, supply: Supply::Tokens(Box::new(tokens)) })
    }

    fn fixed(identity: Identity, grant: Grant) -> Self {
        Self {
            identity,
            universe: GOOGLE_DOMAIN.to_owned(),
            supply: Supply::Fixed(Arc::new(grant)),
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The domain of the cloud that these credentials belong to.
    pub fn universe(&self) -> &str {
        &self.universe
    }

    /// What to present on the next call.
    pub async fn grant(&self) -> Result<Arc<Grant>, Status> {
        match &self.supply {
            Supply::Fixed(grant) => Ok(grant.clone()),
            Supply::Tokens(tokens) => {
                tokens.get().await.map_err(|Status { code, message, .. }| {
                    Status::new(code, format!("no token for {}: {message}", self.identity))
                })
            }
        }
    }

    /// Takes note that a call with `grant` failed, and makes its status safe to show.
    pub fn failed(&self, grant: &Arc<Grant>, status: Status) -> Status {
        if let (Supply::Tokens(tokens), Code::Unauthenticated) = (&self.supply, status.code) {
            tokens.discard(grant);
        }
        grant.redact(status)
    }
}

fn base_grant(quota_project: Option<String>) -> Result<Grant, CredentialsError> {
    let header = quota_project.map(HeaderValue::try_from).transpose().ok();
    header.map(Grant::new).context(HeaderSnafu { what: "the quota project" })
}
