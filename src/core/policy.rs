//! Turns findings into verdicts: severities, acknowledgements and ratcheting.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::fmt;

use serde::Serialize;

use super::change::{EnvChange, ServiceChange};
use super::finding::Finding;
use super::model::{Key, Meta};
use super::rules::{immutable_tag, ip_recreate};
use super::settings::Settings;
use super::tags::TagSet;
use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warn,
    Deny,
}

impl Severity {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Warn => "warn",
            Self::Deny => "deny",
        }
    }
}

/// Why a finding only warns, whatever its rule's severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuse {
    Ignored,
    Terminating,
    Restored,
    Acknowledged,
    Repair,
    Unchanged,
    WarnMode,
}

impl Excuse {
    const fn label(self) -> &'static str {
        match self {
            Self::Ignored => "ignored",
            Self::Terminating => "being deleted",
            Self::Restored => "restored from a backup",
            Self::Acknowledged => "acknowledged",
            Self::Repair => "allowed as a repair",
            Self::Unchanged => "not new",
            Self::WarnMode => "would be denied",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub finding: Finding,
    pub severity: Severity,
    /// Set when the finding would otherwise have been denied.
    pub excuse: Option<Excuse>,
}

impl Verdict {
    /// `None` when the finding's rule is off.
    pub fn new(mut finding: Finding, excuse: Option<Excuse>, settings: &Settings) -> Option<Self> {
        let severity = settings.severity(finding.rule, finding.minor)?;
        if matches!(excuse, Some(Excuse::Acknowledged | Excuse::Repair)) {
            finding.fix = if settings.in_place {
                "If Azure refuses it, delete the Service and create it again".into()
            } else {
                "Update whatever holds the old address".into()
            };
        }
        let excuse = excuse
            .or(settings.warn_only.then_some(Excuse::WarnMode))
            .filter(|excuse| severity == Severity::Deny || *excuse == Excuse::Acknowledged);
        let severity = if excuse.is_some() { Severity::Warn } else { severity };
        Some(Self { finding, severity, excuse })
    }

    pub fn denies(&self) -> bool {
        self.severity == Severity::Deny
    }

    /// What is wrong, after the reason why it is let through, if there is one.
    pub fn fault(&self) -> Cow<'_, str> {
        match self.excuse {
            Some(excuse) => format!("{}: {}", excuse.label(), self.finding.fault).into(),
            None => Cow::Borrowed(&self.finding.fault),
        }
    }

    /// What is wrong, and what would happen.
    pub fn message(&self) -> String {
        format!("{}; {}", self.fault(), self.finding.effect)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding { rule, effect, fix, .. } = &self.finding;
        write!(f, "[{}] {}; {effect}. {fix}", rule.id, self.fault())
    }
}

/// The findings that the old object had at rest, worked out only if ratcheting asks.
pub type Standing<F> = LazyCell<Vec<Finding>, F>;

/// The excuse that covers every finding on an object.
pub fn object_excuse(old: Option<&Meta>, new: &Meta) -> Option<Excuse> {
    if new.is_ignored() {
        Some(Excuse::Ignored)
    } else if old.is_some_and(|old| old.terminating || new.terminating) {
        Some(Excuse::Terminating)
    } else {
        (old.is_none() && new.restored).then_some(Excuse::Restored)
    }
}

/// The excuse for one finding on a Service.
pub fn service_excuse(
    change: &ServiceChange<'_>,
    finding: &Finding,
    standing: &Standing<impl FnOnce() -> Vec<Finding>>,
) -> Option<Excuse> {
    if [ip_recreate::RULE.id, immutable_tag::RULE.id].contains(&finding.rule.id) {
        let value = change.value.as_ref()?;
        return if is_acknowledged(change, value) {
            Some(Excuse::Acknowledged)
        } else {
            let was_refused =
                change.kept().any(|kept| kept.current.is_some_and(|tags| tags.is_incompatible()));
            (was_refused && value.is_valid()).then_some(Excuse::Repair)
        };
    }
    let same_value = change.old?.tags() == change.new.tags();
    ratchet(finding, standing, same_value && !change.gains_managed_ip())
}

/// The excuse for one finding on a container.
pub fn env_excuse(
    change: &EnvChange<'_>,
    finding: &Finding,
    standing: &Standing<impl FnOnce() -> Vec<Finding>>,
) -> Option<Excuse> {
    ratchet(finding, standing, change.old?.tags == change.new.tags && !change.turns_on())
}

fn ratchet(
    finding: &Finding,
    standing: &Standing<impl FnOnce() -> Vec<Finding>>,
    value_at_rest: bool,
) -> Option<Excuse> {
    let is_same = |old: &Finding| old.rule.id == finding.rule.id && old.field == finding.field;
    // A finding on another field, such as a misspelled key, does not depend on the value.
    ((value_at_rest || finding.field.is_some()) && standing.iter().any(is_same))
        .then_some(Excuse::Unchanged)
}

fn is_acknowledged(change: &ServiceChange<'_>, value: &Value<'_>) -> bool {
    let for_fleet =
        change.settings.router_acknowledgement.as_deref().filter(|_| change.is_router());
    [change.new.meta.annotations.get(Key::AllowChangeTo), for_fleet]
        .into_iter()
        .flatten()
        .any(|raw| TagSet::acknowledged(raw).as_ref() == Some(&value.wanted))
}
