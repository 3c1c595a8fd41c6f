//! What everything that listens shares: HTTP/1.1 and HTTP/2, TLS, and the [`limits`] on senders.
//!
//! A [`Listener`] accepts connections and passes their requests to a [`Handler`]. The handler of a
//! source takes each request through an [`Intake`], which reads it within a memory budget, sends
//! its events on in pieces and waits for their verdicts. Whatever goes wrong is a [`Refusal`].

mod auth;
mod body;
mod budget;
mod connection;
mod delivery;
mod expand;
mod intake;
pub mod limits;
mod listener;
mod refusal;
mod reply;
mod tls;

use std::net::SocketAddr;

pub use auth::BasicAuth;
pub use delivery::Failures;
pub use expand::Encoding;
pub use intake::{Admitted, Intake};
pub use listener::{Listener, ListenerConfig};
pub use refusal::Refusal;
pub use reply::{Reply, reply};

pub type Request = http::Request<hyper::body::Incoming>;

pub trait Handler: Send + Sync + 'static {
    /// Answers one request. The future is dropped if its sender goes away.
    fn handle(
        &self,
        request: &mut Request,
        peer: SocketAddr,
    ) -> impl Future<Output = Result<Reply, Refusal>> + Send;

    /// Words a refusal in its protocol.
    fn refuse(&self, refusal: &Refusal) -> Reply {
        refusal.to_reply()
    }
}
