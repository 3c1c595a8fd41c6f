//! The counting server that both sides send to.

use std::{path::Path, time::Duration};

use memchr::memmem;
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use serde::Deserialize;
use vector_gcp_emulator::{Call, Code, Emulator, Fault, Retention};

use crate::{
    Result,
    input::{OUTCAST, POISON},
};

/// Where a TLS server leaves its certificate.
pub const CERTIFICATE: &str = "server.pem";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    latency_ms: u64,
    pub tls: bool,
    /// Refuses any request with a poison event. Only then does the server decode messages.
    rejects_poison: bool,
    /// Answers PERMISSION_DENIED for the outcast tenant's topic or queue.
    denies_outcast: bool,
}

impl Server {
    pub async fn start(&self, directory: &Path) -> Result<Emulator> {
        let mut builder = Emulator::builder()
            .every_topic_exists()
            .every_queue_exists()
            .latency(Duration::from_millis(self.latency_ms))
            .retention(Retention::Counts);
        if self.rejects_poison {
            builder = builder.retention(Retention::Nothing).faults(reject_poison);
        }
        if self.denies_outcast {
            builder = builder.faults(|call| {
                call.resource.ends_with(OUTCAST).then(|| Code::PermissionDenied.into())
            });
        }
        if self.tls {
            let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
            std::fs::write(directory.join(CERTIFICATE), identity.cert.pem())?;
            let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der())?;
            let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth();
            builder = builder.tls(config.with_single_cert(vec![identity.cert.into()], key)?);
        }
        Ok(builder.start().await?)
    }
}

fn reject_poison(call: &Call) -> Option<Fault> {
    let poison = memmem::Finder::new(POISON);
    let is_poisoned = call.messages.iter().any(|message| poison.find(&message.data).is_some());
    is_poisoned.then(|| Fault::refuse(Code::InvalidArgument, "A message fails its schema."))
}
