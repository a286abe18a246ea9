//! An object's identity and metadata.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use super::de::{is_set, or_default};
use super::{Annotations, Key};
use crate::core::text;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

impl ObjectName {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl FromStr for ObjectName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let valid = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        match text.split_once('/') {
            Some((namespace, name)) if valid(namespace) && valid(name) => {
                Ok(Self::new(namespace, name))
            }
            _ => Err("expected NAMESPACE/NAME, in lower case"),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", text::name(&self.namespace))?;
        }
        f.write_str(&text::name(&self.name))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a map of metadata")]
pub struct Meta {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    /// Empty in a manifest that leaves it to `kubectl -n`.
    #[serde(deserialize_with = "or_default")]
    pub namespace: String,
    /// Empty until the API server has stored the object.
    #[serde(deserialize_with = "or_default")]
    pub uid: String,
    #[serde(deserialize_with = "or_default")]
    pub annotations: Annotations,
    #[serde(rename = "deletionTimestamp", deserialize_with = "is_set")]
    pub terminating: bool,
    /// Velero is bringing it back from a backup.
    #[serde(rename = "labels", deserialize_with = "has_restore_label")]
    pub restored: bool,
}

impl Meta {
    pub fn id(&self) -> ObjectName {
        ObjectName::new(&self.namespace, &self.name)
    }

    pub fn is(&self, id: &ObjectName) -> bool {
        self.name == id.name && self.namespace == id.namespace
    }

    pub fn is_ignored(&self) -> bool {
        self.annotations.get(Key::Ignore) == Some("true")
    }
}

fn has_restore_label<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(expecting = "a map of labels")]
    struct Labels {
        #[serde(default, rename = "velero.io/restore-name", deserialize_with = "is_set")]
        restored: bool,
    }
    or_default(from).map(|labels: Labels| labels.restored)
}
