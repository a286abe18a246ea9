//! The annotations that the rules read.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::de::{Text, bounded};
use crate::core::near_miss;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Tags,
    Internal,
    PipName,
    PipNameV6,
    PrefixId,
    PrefixIdV6,
    AddressV4,
    AddressV6,
    ResourceGroup,
    AllowChangeTo,
    Ignore,
    Retained,
    RetainedFamily,
}

impl Key {
    const ALL: [Self; 13] = [
        Self::Tags,
        Self::Internal,
        Self::PipName,
        Self::PipNameV6,
        Self::PrefixId,
        Self::PrefixIdV6,
        Self::AddressV4,
        Self::AddressV6,
        Self::ResourceGroup,
        Self::AllowChangeTo,
        Self::Ignore,
        Self::Retained,
        Self::RetainedFamily,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Tags => "service.beta.kubernetes.io/azure-pip-ip-tags",
            Self::Internal => "service.beta.kubernetes.io/azure-load-balancer-internal",
            Self::PipName => "service.beta.kubernetes.io/azure-pip-name",
            Self::PipNameV6 => "service.beta.kubernetes.io/azure-pip-name-ipv6",
            Self::PrefixId => "service.beta.kubernetes.io/azure-pip-prefix-id",
            Self::PrefixIdV6 => "service.beta.kubernetes.io/azure-pip-prefix-id-ipv6",
            Self::AddressV4 => "service.beta.kubernetes.io/azure-load-balancer-ipv4",
            Self::AddressV6 => "service.beta.kubernetes.io/azure-load-balancer-ipv6",
            Self::ResourceGroup => "service.beta.kubernetes.io/azure-load-balancer-resource-group",
            Self::AllowChangeTo => "iptag-guard/allow-change-to",
            Self::Ignore => "iptag-guard/ignore",
            Self::Retained => "iptag-guard/retained-ip-tags",
            Self::RetainedFamily => "iptag-guard/retained-ip-family",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Annotations {
    /// A list, since an object has only one or two of them.
    values: Vec<(Key, String)>,
    /// Keys that look like the tags annotation and are not.
    pub near_misses: Vec<String>,
    /// Whether the object has any annotation at all, which decides the shape of a patch.
    pub any: bool,
}

impl Annotations {
    pub fn get(&self, key: Key) -> Option<&str> {
        self.values.iter().find(|(other, _)| *other == key).map(|(_, value)| value.as_str())
    }

    /// For the annotations whose empty value the provider reads as unset.
    pub fn non_empty(&self, key: Key) -> Option<&str> {
        self.get(key).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, key: Key, value: String) {
        self.values.retain(|(other, _)| *other != key);
        self.values.push((key, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &str)> {
        self.values.iter().map(|(key, value)| (*key, value.as_str()))
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(AnnotationsVisitor)
    }
}

struct AnnotationsVisitor;

impl<'de> Visitor<'de> for AnnotationsVisitor {
    type Value = Annotations;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of annotations")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Annotations, A::Error> {
        let mut found = Annotations::default();
        while let Some(Text(name)) = entries.next_key()? {
            found.any = true;
            if let Some(key) = Key::ALL.into_iter().find(|key| key.name() == name) {
                // The API server stores a null annotation as "".
                found.set(
                    key,
                    bounded(&name, entries.next_value::<Option<String>>()?.unwrap_or_default())?,
                );
            } else {
                entries.next_value::<IgnoredAny>()?;
                if found.near_misses.len() < near_miss::MOST && near_miss::of_annotation(&name) {
                    found.near_misses.push(name.into_owned());
                }
            }
        }
        Ok(found)
    }
}
