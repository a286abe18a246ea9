//! The `request` of an AdmissionReview.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::core::model::Object;
use crate::core::model::de::{Map, Text, or_default};

/// With `EAGER`, an object whose kind has been named before it, as by the API server, is read in
/// the same pass.
#[derive(Default)]
pub struct Request<'a, const EAGER: bool> {
    pub uid: Cow<'a, str>,
    pub kind: GroupKind<'a>,
    pub sub_resource: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub namespace: Cow<'a, str>,
    pub operation: Cow<'a, str>,
    pub user: Cow<'a, str>,
    pub dry_run: bool,
    pub new: Option<Slot<'a>>,
    pub old: Option<Slot<'a>>,
}

#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one request")]
pub enum Slot<'a> {
    Read(Object),
    Raw(&'a RawValue),
}

#[derive(Default, Deserialize)]
#[serde(expecting = "a group and kind")]
pub struct GroupKind<'a> {
    #[serde(borrow, default, deserialize_with = "or_default")]
    pub group: Text<'a>,
    #[serde(borrow, default, deserialize_with = "or_default")]
    version: Text<'a>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

impl GroupKind<'_> {
    pub fn is_service(&self) -> bool {
        self.group.0.is_empty() && self.kind == "Service"
    }

    pub fn is_namespace(&self) -> bool {
        self.group.0.is_empty() && self.kind == "Namespace"
    }

    pub fn is_deployment(&self) -> bool {
        self.group.0 == "apps" && self.kind == "Deployment"
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group.0, self.version.0).trim_start_matches('/').into()
    }
}

#[derive(Default, Deserialize)]
#[serde(expecting = "user information")]
struct User<'a> {
    #[serde(borrow, default, deserialize_with = "or_default")]
    username: Text<'a>,
}

impl<'de: 'a, 'a, const EAGER: bool> Deserialize<'de> for Request<'a, EAGER> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Request::<'de, EAGER>::default())
    }
}

impl<'de, const EAGER: bool> Visitor<'de> for Request<'de, EAGER> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an admission request")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let text = |entries: &mut A| {
            entries.next_value::<Option<Text<'de>>>().map(|text| text.unwrap_or_default().0)
        };
        while let Some(Text(key)) = entries.next_key()? {
            match &*key {
                "uid" => self.uid = text(&mut entries)?,
                "kind" if !self.kind.kind.is_empty() => {
                    return Err(serde::de::Error::duplicate_field("kind"));
                }
                "kind" => self.kind = entries.next_value()?,
                "subResource" => self.sub_resource = text(&mut entries)?,
                "name" => self.name = text(&mut entries)?,
                "namespace" => self.namespace = text(&mut entries)?,
                "operation" => self.operation = text(&mut entries)?,
                "userInfo" => {
                    self.user =
                        entries.next_value::<Option<User<'de>>>()?.unwrap_or_default().username.0;
                }
                "dryRun" => {
                    self.dry_run = entries.next_value::<Option<bool>>()?.unwrap_or_default();
                }
                "object" => self.new = self.slot(&mut entries)?,
                "oldObject" => self.old = self.slot(&mut entries)?,
                _ => _ = entries.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}

impl<'de, const EAGER: bool> Request<'de, EAGER> {
    fn slot<A: MapAccess<'de>>(&self, entries: &mut A) -> Result<Option<Slot<'de>>, A::Error> {
        Ok(if EAGER && self.kind.is_service() {
            entries
                .next_value::<Option<_>>()?
                .map(|Map(service)| Slot::Read(Object::Service(service)))
        } else if EAGER && self.kind.is_deployment() {
            entries
                .next_value::<Option<_>>()?
                .map(|Map(deployment)| Slot::Read(Object::Deployment(deployment)))
        } else {
            entries.next_value::<Option<_>>()?.map(Slot::Raw)
        })
    }
}
