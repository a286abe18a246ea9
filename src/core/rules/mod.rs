//! One file per rule: its id, its documentation and its check.

pub mod duplicate_type;
pub mod immutable_tag;
pub mod incompatible_tags;
pub mod invalid_value;
pub mod ip_recreate;
pub mod ip_release;
pub mod malformed_pair;
pub mod misspelled_key;
pub mod no_effect;
pub mod operator_rejects;
pub mod routing_unsupported;
pub mod shared_ip_conflict;
pub mod tags_retained;
pub mod unknown_type;
pub mod unverified;

use super::change::{EnvChange, ServiceChange};
use super::finding::Finding;
use super::policy::Severity;
use super::value::Value;

/// The rules of the webhook and of `check`, in the order that findings are listed.
pub static RULES: &[&Rule] = &[
    &malformed_pair::RULE,
    &duplicate_type::RULE,
    &unknown_type::RULE,
    &invalid_value::RULE,
    &incompatible_tags::RULE,
    &operator_rejects::RULE,
    &routing_unsupported::RULE,
    &ip_recreate::RULE,
    &immutable_tag::RULE,
    &shared_ip_conflict::RULE,
    &ip_release::RULE,
    &no_effect::RULE,
    &tags_retained::RULE,
    &misspelled_key::RULE,
    &unverified::RULE,
];

/// The text fields feed both `explain` and the docs' rule page.
#[derive(Debug)]
pub struct Rule {
    /// Stable across releases.
    pub id: &'static str,
    pub default: Severity,
    /// When it fires, in one line.
    pub summary: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
    /// A faulty input and its repair. Empty where no short one exists.
    pub example: &'static str,
    pub checks: Checks,
}

/// What a rule looks at.
#[derive(Debug)]
pub struct Checks {
    /// The annotation of any Service, and the variable of any container.
    pub value: Option<fn(&Value<'_>, &mut Vec<Finding>)>,
    pub service: Option<fn(&ServiceChange<'_>, &mut Vec<Finding>)>,
    pub env: Option<fn(&EnvChange<'_>, &mut Vec<Finding>)>,
}

impl Checks {
    pub const NONE: Self = Self { value: None, service: None, env: None };
}

pub(super) fn on_value(value: &Value<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    RULES.iter().filter_map(|rule| rule.checks.value).for_each(|check| check(value, &mut findings));
    findings
}

/// Leaves out the value rules, which the operator's write to the router has already met.
pub fn on_service(change: &ServiceChange<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    RULES
        .iter()
        .filter_map(|rule| rule.checks.service)
        .for_each(|check| check(change, &mut findings));
    findings
}

/// Starts with the value rules, so that a later check can see what they found.
pub fn on_env(change: &EnvChange<'_>) -> Vec<Finding> {
    let mut findings = change.value.as_ref().map(Value::findings).unwrap_or_default();
    RULES.iter().filter_map(|rule| rule.checks.env).for_each(|check| check(change, &mut findings));
    findings
}
