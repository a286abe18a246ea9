//! The CAs in the certificate Secret, and the steps of rotating them.
//!
//! This format is stored in users' clusters: every later release must read it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::ByteString;
use time::OffsetDateTime;

use super::authority::Authority;

type Data = BTreeMap<String, ByteString>;

const FORMAT: &str = "1";

#[derive(Clone, PartialEq, Eq)]
pub struct Keyring {
    /// Signs serving certificates.
    pub current: Authority,
    /// Trusted already, and soon to sign.
    next: Option<Authority>,
    /// Still trusted, for replicas that have not yet changed over.
    previous: Option<String>,
}

impl Keyring {
    pub fn generate(lifetime: Duration) -> anyhow::Result<Self> {
        Ok(Self { current: Authority::generate(lifetime)?, next: None, previous: None })
    }

    /// `None` for a Secret with no data. Anything else that cannot be read is left as it is.
    pub fn read(data: &Data) -> anyhow::Result<Option<Self>> {
        if data.is_empty() {
            return Ok(None);
        }
        let text =
            |key: &str| data.get(key).map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned());
        ensure!(
            text("format").as_deref() == Some(FORMAT),
            "it has data, but its key \"format\" is not \"{FORMAT}\""
        );
        let authority =
            |stem: &str| match (text(&format!("{stem}.crt")), text(&format!("{stem}.key"))) {
                (None, None) => Ok(None),
                (Some(certificate), Some(key)) => Authority::parse(certificate, key)
                    .map(Some)
                    .with_context(|| format!("{stem}.crt cannot be used")),
                _ => bail!("it has only one of {stem}.crt and {stem}.key"),
            };
        let current = authority("ca")?.context("it has no ca.crt")?;
        Ok(Some(Self { current, next: authority("next-ca")?, previous: text("previous-ca.crt") }))
    }

    /// Sets its own keys, and leaves any others.
    pub fn write(&self, data: &mut Data) {
        let next = self.next.as_ref();
        for (key, value) in [
            ("format", Some(FORMAT)),
            ("ca.crt", Some(&self.current.certificate)),
            ("ca.key", Some(&self.current.key)),
            ("next-ca.crt", next.map(|next| next.certificate.as_str())),
            ("next-ca.key", next.map(|next| next.key.as_str())),
            ("previous-ca.crt", self.previous.as_deref()),
        ] {
            match value {
                Some(value) => data.insert(key.into(), ByteString(value.into())),
                None => data.remove(key),
            };
        }
    }

    /// What the API server must trust.
    pub fn bundle(&self) -> String {
        let next = self.next.as_ref().map(|next| &next.certificate);
        [Some(&self.current.certificate), next, self.previous.as_ref()]
            .into_iter()
            .flatten()
            .flat_map(|pem| [pem.trim_end(), "\n"])
            .collect()
    }

    pub const fn is_rotating(&self) -> bool {
        self.next.is_some() || self.previous.is_some()
    }

    /// The next state, if one is due. `settled` says that this one has been published for a whole overlap.
    pub fn step(
        &self,
        lifetime: Duration,
        requested: bool,
        settled: bool,
    ) -> anyhow::Result<Option<Self>> {
        let left = self.current.expires - OffsetDateTime::now_utc();
        let expired = !left.is_positive();
        Ok(match &self.next {
            Some(next) if settled || expired => Some(Self {
                current: next.clone(),
                next: None,
                previous: Some(self.current.certificate.clone()),
            }),
            None if expired => Some(Self::generate(lifetime)?),
            None if self.previous.is_some() => {
                settled.then(|| Self { previous: None, ..self.clone() })
            }
            None if requested || left < lifetime / 3 => {
                Some(Self { next: Some(Authority::generate(lifetime)?), ..self.clone() })
            }
            _ => None,
        })
    }
}
