//! Reads an AdmissionReview in one pass, keeping only what the rules need.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::core::model::de::{Map, Text, or_default};
use crate::core::model::{Deployment, Object, Service};
use crate::core::text;

/// The API server's are 36 characters. A reply echoes it, and must stay small.
const MAX_UID: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("the body is not an AdmissionReview: {0}")]
pub struct NotAReview(pub String);

pub struct Review<'a> {
    pub api_version: Cow<'a, str>,
    pub uid: Cow<'a, str>,
    pub user: Cow<'a, str>,
    pub dry_run: bool,
    pub subject: Subject,
}

#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one request")]
pub enum Subject {
    Change {
        old: Option<Object>,
        new: Object,
    },
    /// A kind, operation or subresource that no rule is about.
    Other,
    /// Holds the cause.
    Unreadable(String),
}

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "a JSON object",
    bound(deserialize = "T: Deserialize<'de>")
)]
struct Envelope<'a, T> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    request: Request<'a, T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an admission request")]
struct Request<'a, T> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
    #[serde(borrow)]
    kind: GroupKind<'a>,
    #[serde(borrow, default, deserialize_with = "or_default")]
    sub_resource: Text<'a>,
    #[serde(borrow, default, deserialize_with = "or_default")]
    name: Text<'a>,
    #[serde(borrow, default, deserialize_with = "or_default")]
    namespace: Text<'a>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "or_default")]
    user_info: User<'a>,
    #[serde(default, deserialize_with = "or_default")]
    dry_run: bool,
    object: Option<Map<T>>,
    old_object: Option<Map<T>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a group and kind")]
struct GroupKind<'a> {
    #[serde(borrow, default, deserialize_with = "or_default")]
    group: Text<'a>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "user information")]
struct User<'a> {
    #[serde(borrow, default, deserialize_with = "or_default")]
    username: Text<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Service,
    Deployment,
}

impl<'a> Review<'a> {
    pub fn read(body: &'a str) -> Result<Self, NotAReview> {
        // The API server names the kind near the start, so this guess saves it a second pass.
        let head = &body[..body.floor_char_boundary(256)];
        let guess = if head.contains("\"Deployment\"") { Kind::Deployment } else { Kind::Service };
        if let Some(review) = Self::read_as(guess, body) {
            return review;
        }
        let envelope: Envelope<'a, IgnoredAny> =
            serde_json::from_str(body).map_err(|error| NotAReview(brief(&error)))?;
        let Some(kind) = envelope.request.judged_kind() else {
            return envelope.into_review(Subject::Other);
        };
        Self::read_as(kind, body).unwrap_or_else(|| {
            let cause = match kind {
                Kind::Service => why_unreadable::<Service>(body),
                Kind::Deployment => why_unreadable::<Deployment>(body),
            };
            envelope.into_review(Subject::Unreadable(cause))
        })
    }

    fn read_as(kind: Kind, body: &'a str) -> Option<Result<Self, NotAReview>> {
        match kind {
            Kind::Service => Self::read_typed::<Service>(kind, body),
            Kind::Deployment => Self::read_typed::<Deployment>(kind, body),
        }
    }

    fn read_typed<T: Deserialize<'a> + Into<Object>>(
        kind: Kind,
        body: &'a str,
    ) -> Option<Result<Self, NotAReview>> {
        let mut envelope: Envelope<'a, T> = serde_json::from_str(body).ok()?;
        (envelope.request.judged_kind() == Some(kind)).then(|| {
            let subject = envelope.request.take_subject();
            envelope.into_review(subject)
        })
    }
}

impl<'a, T> Envelope<'a, T> {
    fn into_review(self, subject: Subject) -> Result<Review<'a>, NotAReview> {
        let Self { api_version, kind, request } = self;
        let flaw = if kind != "AdmissionReview" {
            format!("its kind is {}", text::quote(&kind))
        } else if !matches!(&*api_version, "admission.k8s.io/v1" | "admission.k8s.io/v1beta1") {
            format!("its apiVersion is {}, not admission.k8s.io/v1", text::quote(&api_version))
        } else if request.uid.is_empty() || request.uid.len() > MAX_UID {
            format!("request.uid is empty, or longer than {MAX_UID} bytes")
        } else if !matches!(&*request.operation, "CREATE" | "UPDATE" | "DELETE" | "CONNECT") {
            format!("request.operation is {}", text::quote(&request.operation))
        } else {
            return Ok(Review {
                api_version,
                uid: request.uid,
                user: request.user_info.username.0,
                dry_run: request.dry_run,
                subject,
            });
        };
        Err(NotAReview(flaw))
    }
}

impl<T> Request<'_, T> {
    fn judged_kind(&self) -> Option<Kind> {
        match (&*self.operation, &*self.kind.group.0, &*self.kind.kind, &*self.sub_resource.0) {
            // A write to the status can change annotations too.
            ("CREATE" | "UPDATE", "", "Service", "" | "status") => Some(Kind::Service),
            ("CREATE" | "UPDATE", "apps", "Deployment", "") => Some(Kind::Deployment),
            _ => None,
        }
    }

    fn take_subject(&mut self) -> Subject
    where
        T: Into<Object>,
    {
        let complete = |Map(object): Map<T>| {
            let mut object: Object = object.into();
            let meta = object.meta_mut();
            for (field, known) in
                [(&mut meta.namespace, &self.namespace), (&mut meta.name, &self.name)]
            {
                if field.is_empty() {
                    field.push_str(&known.0);
                }
            }
            object
        };
        let is_update = self.operation == "UPDATE";
        match (self.old_object.take().filter(|_| is_update), self.object.take()) {
            (_, None) => Subject::Unreadable("request.object is missing".into()),
            (None, _) if is_update => {
                Subject::Unreadable("request.oldObject is missing from an UPDATE".into())
            }
            (old, Some(new)) => Subject::Change { old: old.map(complete), new: complete(new) },
        }
    }
}

/// Tracking the path to a field is slow, so it is done only once a plain read has failed.
fn why_unreadable<'a, T: Deserialize<'a>>(body: &'a str) -> String {
    let reader = &mut serde_json::Deserializer::from_str(body);
    serde_path_to_error::deserialize::<_, Envelope<'a, T>>(reader)
        .err()
        .map(|error| brief(&error))
        .unwrap_or_default()
}

fn brief(error: &impl ToString) -> String {
    text::visible(&error.to_string(), 400).into_owned()
}
