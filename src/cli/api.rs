//! Serves `GET /health` for as long as the program runs, so it answers during the drain too.

use std::net::SocketAddr;

use futures::{FutureExt, future::BoxFuture};
use http::StatusCode;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use vector_gcp_component::{BoxError, Context, Shutdown};
use vector_gcp_net::http::{Handler, Listener, ListenerConfig, Refusal, Reply, Request, reply};

/// The API, through every reload.
pub struct Api {
    context: Context,
    serving: Option<AbortOnDropHandle<()>>,
}

/// The port that the next config wants, if it wants one.
pub struct Bound(Option<Listener>);

struct Health(Shutdown);

impl Api {
    pub fn new(context: Context) -> Self {
        Self { context, serving: None }
    }

    pub fn bind(&self, address: Option<SocketAddr>) -> Result<Bound, BoxError> {
        let bind = |address| span().in_scope(|| ListenerConfig::plain(address).bind(&self.context));
        address.map(bind).transpose().map(Bound).map_err(|error| format!("`api`: {error}").into())
    }

    /// Serves there from now on.
    pub fn serve(&mut self, Bound(listener): Bound) {
        let health = Health(self.context.shutdown.clone());
        let serve = listener.map(|listener| listener.serve(health, std::future::pending()));
        self.serving =
            serve.map(|serve| AbortOnDropHandle::new(tokio::spawn(serve.instrument(span()))));
    }
}

fn span() -> tracing::Span {
    tracing::error_span!("api")
}

impl Handler for Health {
    fn handle<'a>(
        &'a self,
        request: &'a mut Request,
        _: SocketAddr,
    ) -> BoxFuture<'a, Result<Reply, Refusal>> {
        async move {
            Refusal::unless_get(request, "/health")?;
            let is_ok = !self.0.is_program_stopping();
            let status = if is_ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
            Ok(reply(status, "application/json", format!("{{\"ok\":{is_ok}}}")))
        }
        .boxed()
    }
}
