//! Everything that listens: [`Port`]s that stay open through a reload, TLS, and [`http`] above that.

pub mod http;
mod port;
mod tls;

pub use port::{BindError, Port};
pub use tls::ListenerTls;
