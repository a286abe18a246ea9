//! Certificates that are made for one test.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// The name by which the API server calls the shipped Service.
pub const SERVICE_NAME: &str = "iptag-guard.iptag-guard.svc";

pub struct Ca(CertifiedIssuer<'static, KeyPair>);

pub struct Pair {
    pub certificate: String,
    pub key: String,
}

fn ca_params() -> CertificateParams {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let mut params = CertificateParams::default();
    params
        .distinguished_name
        .push(DnType::CommonName, format!("test CA {}", COUNT.fetch_add(1, Ordering::Relaxed)));
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key")
}

impl Ca {
    pub fn generate() -> Self {
        Self(CertifiedIssuer::self_signed(ca_params(), new_key()).expect("a CA"))
    }

    pub fn intermediate(&self) -> Self {
        Self(CertifiedIssuer::signed_by(ca_params(), new_key(), &self.0).expect("a CA"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn key(&self) -> String {
        self.0.key().serialize_pem()
    }

    pub fn issue(&self) -> Pair {
        self.issue_for(&new_key().serialize_pem(), 2100)
    }

    /// For loopback and the shipped Service, until the start of `year`.
    pub fn issue_for(&self, key: &str, year: i32) -> Pair {
        let mut params = CertificateParams::new(
            ["localhost", "127.0.0.1", "::1", SERVICE_NAME].map(String::from),
        )
        .expect("valid names");
        // Python refuses a certificate without it.
        params.use_authority_key_identifier_extension = true;
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        let certificate = params
            .signed_by(&KeyPair::from_pem(key).expect("a key"), &self.0)
            .expect("a certificate");
        Pair { certificate: certificate.pem(), key: key.into() }
    }
}

impl Pair {
    /// Writes `tls.crt` and `tls.key`, and returns the flags that name them.
    pub fn save(&self, folder: &Path) -> [String; 2] {
        fs::create_dir_all(folder).expect("a folder");
        fs::write(folder.join("tls.crt"), &self.certificate).expect("a file");
        fs::write(folder.join("tls.key"), &self.key).expect("a file");
        [
            format!("--tls-cert={}/tls.crt", folder.display()),
            format!("--tls-key={}/tls.key", folder.display()),
        ]
    }
}
