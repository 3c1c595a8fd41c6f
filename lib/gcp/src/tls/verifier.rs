//! Verification of servers, with each check optional as in Vector.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use snafu::ensure;

use super::{NoRootsSnafu, TlsError, TlsOptions, load_certificates, load_roots, provider};

#[derive(Debug)]
pub(crate) struct Verifier {
    roots: RootCertStore,
    /// The certificates of `ca_file`.
    named: Vec<CertificateDer<'static>>,
    check_certificate: bool,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

pub(crate) fn platform_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

impl Verifier {
    pub fn new(options: &TlsOptions) -> Result<Self, TlsError> {
        let mut roots = platform_roots();
        let mut named = Vec::new();
        if let Some(ca_file) = &options.ca_file {
            roots.extend(load_roots(ca_file)?.roots);
            named = load_certificates(ca_file, "ca_file")?;
        }
        ensure!(!roots.is_empty() || !options.verify_certificate, NoRootsSnafu);
        Ok(Self {
            roots,
            named,
            check_certificate: options.verify_certificate,
            check_name: options.verify_hostname,
            algorithms: provider().signature_verification_algorithms,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.check_certificate {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(end_entity)?;
        let (roots, algorithms) = (&self.roots, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            algorithms,
        ) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which rustls
            // will not take from a server. Here the user has named that very certificate, and
            // its dates are checked before this objection is raised.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.named.contains(end_entity) => {}
            outcome => outcome?,
        }
        if self.check_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
