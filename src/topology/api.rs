//! Serves `GET /health` for as long as a pipeline runs.

use std::net::SocketAddr;

use http::StatusCode;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Shutdown;
use crate::{
    component::BoxError,
    server::{Handler, ListenerConfig, Refusal, Reply, Request, reply},
};

struct Health(Shutdown);

/// The server, if there is an address. It never ends by itself, so it answers during the drain.
pub(super) fn start(
    address: Option<SocketAddr>,
    pipeline: &Shutdown,
) -> Result<JoinSet<()>, BoxError> {
    let mut server = JoinSet::new();
    if let Some(address) = address {
        let span = tracing::error_span!("api");
        let listener = span.in_scope(|| ListenerConfig::plain(address).bind())?;
        server
            .spawn(listener.serve(Health(pipeline.clone()), Shutdown::default()).instrument(span));
    }
    Ok(server)
}

impl Handler for Health {
    async fn handle(&self, request: &mut Request, _: SocketAddr) -> Result<Reply, Refusal> {
        Refusal::unless_get(request, "/health")?;
        let is_ok = !self.0.has_begun() || self.0.is_reload();
        let status = if is_ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        Ok(reply(status, "application/json", format!("{{\"ok\":{is_ok}}}")))
    }
}
