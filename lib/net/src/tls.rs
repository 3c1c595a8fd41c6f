//! The server's side of TLS.

use std::sync::Arc;

use rustls::{ServerConfig, server::WebPkiClientVerifier};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_rustls::TlsAcceptor;
use vector_gcp_client::{
    Secret, TlsError,
    tls::{PemSource, load_identity, load_roots, provider},
};
use vector_gcp_component::{BoxError, Options};
use vector_gcp_config::Diagnostic;

/// TLS for incoming connections. The files are read at start and on every reload.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListenerTls {
    /// Accept only TLS connections.
    enabled: bool,
    /// The server's certificate and its chain: a PEM file, or the PEM text.
    crt_file: Option<PemSource>,
    /// The private key of `crt_file`, unless that holds it: a PEM file, or the PEM text.
    key_file: Option<PemSource>,
    /// The passphrase of an encrypted PKCS#8 key.
    key_pass: Option<Secret>,
    /// Accept only clients with a certificate from an authority in `ca_file`.
    verify_certificate: bool,
    /// The authorities of client certificates: a PEM file, or the PEM text.
    ca_file: Option<PemSource>,
    /// The ALPN protocols to accept, most wanted first.
    #[schemars(extend("default" = ["h2", "http/1.1"]))]
    alpn_protocols: Option<Vec<String>>,
}

impl ListenerTls {
    /// Refuses options that cannot work together.
    pub fn check(&self, options: &mut Options<'_>) -> Result<(), Diagnostic> {
        options.made_from(&["tls.crt_file", "tls.key_file", "tls.ca_file"]);
        if !self.enabled {
            if *self != Self::default() {
                let message = "`tls` has no effect without `tls.enabled = true`: connections are not encrypted";
                options.warn("tls", message);
            }
            return Ok(());
        }
        if self.crt_file.is_none() {
            return Err(options.error("tls", "a listener needs `tls.crt_file` to serve TLS"));
        }
        match (self.verify_certificate, &self.ca_file) {
            (true, None) => {
                let message = "`tls.verify_certificate` needs `tls.ca_file`, the authorities that clients' certificates must come from";
                return Err(options.error("tls", message));
            }
            (false, Some(_)) => {
                let message = "`tls.ca_file` has no effect without `tls.verify_certificate = true`: any client may connect";
                options.warn("tls", message);
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads the files, if TLS is on.
    pub fn acceptor(&self) -> Result<Option<TlsAcceptor>, BoxError> {
        let Some(crt_file) = self.crt_file.as_ref().filter(|_| self.enabled) else {
            return Ok(None);
        };
        let clients = match self.ca_file.as_ref().filter(|_| self.verify_certificate) {
            Some(ca_file) => {
                let roots = Arc::new(load_roots(ca_file)?);
                WebPkiClientVerifier::builder_with_provider(roots, provider()).build()?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let (chain, key) = load_identity(crt_file, self.key_file.as_ref(), self.key_pass.as_ref())?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key)
            .map_err(|source| TlsError::Refused { source })?;
        config.alpn_protocols = match &self.alpn_protocols {
            Some(names) => names.iter().map(|name| name.as_bytes().to_vec()).collect(),
            None => vec![b"h2".to_vec(), b"http/1.1".to_vec()],
        };
        Ok(Some(TlsAcceptor::from(Arc::new(config))))
    }

    /// Whether TLS is on.
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }
}
