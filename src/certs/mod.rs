//! The serving certificate, from files, from a CA in a Secret, or made up for development.

mod authority;
pub mod development;
pub mod files;
mod identity;
mod keyring;
pub mod managed;

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::TlsAcceptor;
use tracing::info;

pub use identity::Identity;

use crate::metrics::Metrics;

type Parts = (Option<Arc<CertifiedKey>>, Arc<dyn ClientCertVerifier>);

/// The TLS configuration in force. A change is a pointer swap, and open connections carry on.
pub struct Tls {
    config: ArcSwapOption<ServerConfig>,
    parts: Mutex<Parts>,
    metrics: Arc<Metrics>,
}

impl Tls {
    pub fn new(metrics: Arc<Metrics>) -> Arc<Self> {
        // The first use seeds the generator, which is too slow to leave to the first handshake.
        _ = provider().secure_random.fill(&mut [0]);
        let parts = Mutex::new((None, WebPkiClientVerifier::no_client_auth()));
        Arc::new(Self { config: ArcSwapOption::empty(), parts, metrics })
    }

    /// `None` until there is a certificate.
    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        self.config.load_full().map(TlsAcceptor::from)
    }

    pub fn serve(&self, identity: Identity) {
        self.update(|(key, _)| *key = Some(identity.key));
        self.metrics.certificate_expiry.set(identity.expires.unix_timestamp());
        info!(expires = %identity.expires.date(), "loaded a certificate");
    }

    fn verify_clients(&self, with: Arc<dyn ClientCertVerifier>) {
        self.update(|(_, verifier)| *verifier = with);
        info!("loaded the client CA");
    }

    fn update(&self, change: impl FnOnce(&mut Parts)) {
        let mut parts = self.parts.lock();
        change(&mut parts);
        self.metrics.reloads(true).inc();
        if let (Some(key), verifier) = parts.clone() {
            let resolver = Arc::new(SingleCertAndKey::from(key));
            let mut config = ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()
                .expect("the provider has TLS 1.2 and 1.3")
                .with_client_cert_verifier(verifier)
                .with_cert_resolver(resolver);
            config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
            self.config.store(Some(Arc::new(config)));
        }
    }
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}
