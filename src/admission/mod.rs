//! Answers AdmissionReviews. It knows the wire format, and nothing of HTTP.

mod managed_fields;
mod patch;
mod reply;
mod review;
#[cfg(test)]
mod tests;

pub use managed_fields::without_managed_fields;
pub use reply::rule_ids;
pub use review::{NotAReview, Review, Subject};

use crate::core::judge::judge;
use crate::core::mutation;
use crate::core::policy::Verdict;
use crate::core::settings::Settings;
use crate::core::view::View;
use reply::Reply;

/// A reply, with what logs and metrics need to know of it.
pub struct Answer {
    pub body: Vec<u8>,
    pub outcome: Outcome,
    pub verdicts: Vec<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Allowed,
    Warned,
    Denied,
    Patched,
}

pub fn validate(review: &Review<'_>, view: &View, settings: &Settings) -> Answer {
    let mut reply = Reply::allow(review);
    let mut verdicts = Vec::new();
    match &review.subject {
        Subject::Other => {}
        Subject::Unreadable(cause) => reply.unreadable(cause, settings.warn_only),
        Subject::Change { new, .. } if new.meta().is_ignored() => {}
        Subject::Change { old, new } => {
            verdicts = judge(old.as_ref(), new, view, settings);
            reply.report(&verdicts);
        }
    }
    Answer { outcome: reply.outcome(), body: reply.into_json(), verdicts }
}

/// Never denies: an object that cannot be read is for the validator to refuse.
pub fn mutate(review: &Review<'_>, view: &View, settings: &Settings) -> Answer {
    let mut reply = Reply::allow(review);
    if let Subject::Change { old, new } = &review.subject {
        let edits = mutation::edits(old.as_ref(), new, view, settings);
        if !edits.is_empty() {
            reply.patch(&patch::for_annotations(&new.meta().annotations, edits));
        }
    }
    Answer { outcome: reply.outcome(), body: reply.into_json(), verdicts: Vec::new() }
}
