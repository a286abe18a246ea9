//! An object's identity and metadata.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::annotations::Annotations;
use super::de::{BoundedList, MaybeText, Text, is_set, or_default};
use crate::core::keys::Key;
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
#[serde(from = "WireMeta")]
pub struct Meta {
    pub name: String,
    /// Empty in a manifest that leaves it to `kubectl -n`.
    pub namespace: String,
    /// Empty until the API server has stored the object.
    pub uid: String,
    pub annotations: Annotations,
    pub terminating: bool,
    /// Velero is bringing it back from a backup.
    pub restored: bool,
    pub has_protect_label: bool,
    pub parent: Option<Box<Parent>>,
}

/// The object for which a controller made a Service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub kind: String,
    /// The namespace is empty for a parent that has none.
    pub id: ObjectName,
    pub by_envoy: bool,
}

impl Meta {
    pub fn named(id: ObjectName) -> Self {
        Self { name: id.name, namespace: id.namespace, ..Self::default() }
    }

    pub fn id(&self) -> ObjectName {
        ObjectName::new(&self.namespace, &self.name)
    }

    pub fn is(&self, id: &ObjectName) -> bool {
        self.name == id.name && self.namespace == id.namespace
    }

    pub fn is_ignored(&self) -> bool {
        self.annotations.get(Key::Ignore) == Some("true")
    }

    pub fn has_protect_mark(&self) -> bool {
        self.has_protect_label || self.annotations.get(Key::Protect) == Some("true")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a map of metadata")]
struct WireMeta<'a> {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    annotations: Option<Annotations>,
    #[serde(deserialize_with = "is_set")]
    deletion_timestamp: bool,
    #[serde(borrow, deserialize_with = "or_default")]
    labels: Labels<'a>,
    #[serde(borrow)]
    owner_references: Option<BoundedList<Owner<'a>, 10_000>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map of labels")]
struct Labels<'a> {
    #[serde(rename = "velero.io/restore-name", deserialize_with = "is_set")]
    restored: bool,
    #[serde(borrow, rename = "iptag-guard/protect")]
    protect: Option<Text<'a>>,
    #[serde(borrow, rename = "gateway.networking.k8s.io/gateway-name")]
    gateway: MaybeText<'a>,
    #[serde(borrow, rename = "gateway.envoyproxy.io/owning-gateway-name")]
    envoy_gateway: MaybeText<'a>,
    #[serde(borrow, rename = "gateway.envoyproxy.io/owning-gateway-namespace")]
    envoy_namespace: MaybeText<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an owner reference")]
struct Owner<'a> {
    #[serde(borrow)]
    kind: MaybeText<'a>,
    #[serde(borrow)]
    name: MaybeText<'a>,
}

impl From<WireMeta<'_>> for Meta {
    fn from(wire: WireMeta<'_>) -> Self {
        use MaybeText::Text as Is;
        let (labels, namespace) = (&wire.labels, wire.namespace.unwrap_or_default());
        let parent = |kind: &str, namespace: &str, name: &str, by_envoy: bool| {
            Box::new(Parent { kind: kind.into(), id: ObjectName::new(namespace, name), by_envoy })
        };
        let owner = wire.owner_references.as_ref().and_then(|owners| owners.0.first());
        let parent = match (&labels.envoy_gateway, &labels.envoy_namespace, &labels.gateway, owner)
        {
            (Is(name), Is(namespace), ..) => Some(parent("Gateway", namespace, name, true)),
            (_, _, Is(name), _) => Some(parent("Gateway", &namespace, name, false)),
            (.., Some(Owner { kind: Is(kind), name: Is(name) })) => {
                Some(parent(kind, "", name, false))
            }
            _ => None,
        };
        Self {
            name: wire.name.unwrap_or_default(),
            namespace,
            uid: wire.uid.unwrap_or_default(),
            annotations: wire.annotations.unwrap_or_default(),
            terminating: wire.deletion_timestamp,
            restored: labels.restored,
            has_protect_label: labels.protect.as_ref().is_some_and(|value| value.0 == "true"),
            parent,
        }
    }
}
