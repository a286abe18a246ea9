//! What the user has told the rules about the cluster, and how strict to be.

use super::model::ObjectName;
use super::policy::Severity;
use super::rules::Rule;
use super::tags::KNOWN_TYPES;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The provider changes a public IP's tags without recreating it.
    pub in_place: bool,
    /// The provider makes Basic SKU load balancers.
    pub basic_sku: bool,
    /// Every denial becomes a warning.
    pub warn_only: bool,
    /// Severities by rule id. `None` turns the rule off.
    pub overrides: Vec<(&'static str, Option<Severity>)>,
    pub extra_types: Vec<String>,
    pub operator: ObjectName,
    pub router: ObjectName,
    /// Stands in for `iptag-guard/allow-change-to` on the router.
    pub router_acknowledgement: Option<String>,
}

#[cfg(any(fuzzing, test))]
impl Default for Settings {
    fn default() -> Self {
        Self {
            in_place: false,
            basic_sku: false,
            warn_only: false,
            overrides: Vec::new(),
            extra_types: Vec::new(),
            operator: Self::OPERATOR.parse().expect("a valid name"),
            router: Self::ROUTER.parse().expect("a valid name"),
            router_acknowledgement: None,
        }
    }
}

impl Settings {
    pub const OPERATOR: &str = "hypershift/operator";
    pub const ROUTER: &str = "hypershift-sharedingress/router";

    pub fn tag_types(&self) -> impl Iterator<Item = &str> {
        KNOWN_TYPES.into_iter().chain(self.extra_types.iter().map(String::as_str))
    }

    /// How hard a finding of `rule` hits before any excuse, or `None` if the rule is off.
    pub fn severity(&self, rule: &Rule, minor: bool) -> Option<Severity> {
        match self.overrides.iter().find(|(id, _)| *id == rule.id) {
            Some((_, chosen)) => *chosen,
            None if minor => Some(Severity::Warn),
            None => Some(rule.default),
        }
    }
}
