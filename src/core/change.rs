//! A create or an update, with the facts that several rules derive from it.

use std::net::IpAddr;

use super::model::{Container, Family, Pip, Service};
use super::settings::Settings;
use super::tags::TagSet;
use super::value::{Source, Value};
use super::view::View;

pub struct ServiceChange<'a> {
    pub old: Option<&'a Service>,
    pub new: &'a Service,
    /// The new tags annotation.
    pub value: Option<Value<'a>>,
    pub view: &'a View,
    pub settings: &'a Settings,
    /// By family. Most rules ask, so it is worked out once.
    keeps: [bool; 2],
    managed: [bool; 2],
}

/// A managed public IP that a live Service has before the change and after it.
pub struct Kept<'a> {
    pub family: Family,
    pub address: Option<IpAddr>,
    /// `None` when nothing says which tags it has.
    pub current: Option<TagSet<'a>>,
}

impl<'a> ServiceChange<'a> {
    pub fn new(
        old: Option<&'a Service>,
        new: &'a Service,
        source: Source,
        view: &'a View,
        settings: &'a Settings,
    ) -> Self {
        let value = new.tags().map(|raw| Value::new(raw, source, settings));
        let mut change =
            Self { old, new, value, view, settings, keeps: [false; 2], managed: [false; 2] };
        for family in Family::BOTH {
            let Some(after) = new.pip(family) else { continue };
            let kept = old.and_then(|old| {
                old.pip(family).filter(|before| change.is_same(old, family, *before, after))
            });
            change.keeps[family as usize] = kept.is_some();
            change.managed[family as usize] =
                !after.is_user_assigned() && !kept.is_some_and(Pip::is_user_assigned);
        }
        change
    }

    pub fn is_router(&self) -> bool {
        self.new.meta.is(&self.settings.router)
    }

    /// The old Service, if it has an address to lose.
    pub fn live(&self) -> Option<&'a Service> {
        self.old.filter(|old| old.is_live())
    }

    /// Whether the Service has the same public IP of `family` before and after.
    pub const fn keeps(&self, family: Family) -> bool {
        self.keeps[family as usize]
    }

    fn is_same(&self, old: &Service, family: Family, before: Pip<'_>, after: Pip<'_>) -> bool {
        // In a manifest the address is unknown, so a pin may well be to the Service's own.
        let is_own = |pinned: IpAddr| {
            old.address(family).map_or(old.presumed_live, |address| address == pinned)
        };
        match (before, after) {
            (Pip::Address(a), Pip::Address(b)) if a == b => true,
            (Pip::Address(_), Pip::Address(b)) => old.address(family) == Some(b),
            (_, Pip::Address(pinned)) => is_own(pinned),
            (Pip::Address(pinned), Pip::Own(_)) => {
                is_own(pinned) && !self.belongs_to_another(pinned, family)
            }
            (Pip::Address(pinned), Pip::Named(_)) => {
                let by_name = self.view.holders(after);
                by_name.iter().any(|holder| holder.address(family) == Some(pinned))
                    || (is_own(pinned) && after.same_as(Pip::Own(None), &old.meta.uid))
            }
            _ => before.same_as(after, &old.meta.uid),
        }
    }

    fn belongs_to_another(&self, address: IpAddr, family: Family) -> bool {
        self.others(Pip::Address(address))
            .iter()
            .any(|other| matches!(other.pip(family), Some(Pip::Own(_))))
    }

    /// The other live Services that have the public IP which `pin` selects.
    pub fn others(&self, pin: Pip<'_>) -> Vec<&'a Service> {
        let mut holders = self.view.holders(pin);
        holders.retain(|other| {
            other.meta.name != self.new.meta.name || other.meta.namespace != self.new.meta.namespace
        });
        holders
    }

    /// Whether the provider would set tags on the new Service's public IP of `family`.
    pub const fn is_managed(&self, family: Family) -> bool {
        self.managed[family as usize]
    }

    /// Whether the tags start to apply to a public IP that they did not apply to before.
    pub fn gains_managed_ip(&self) -> bool {
        Family::BOTH.into_iter().any(|family| self.is_managed(family) && !self.keeps(family))
    }

    pub fn kept(&self) -> impl Iterator<Item = Kept<'a>> + '_ {
        Family::BOTH.into_iter().filter_map(|family| {
            let old = self.live().filter(|_| self.keeps(family) && self.is_managed(family))?;
            Some(Kept { family, address: old.address(family), current: old.current_tags(family) })
        })
    }

    /// The kept public IPs whose tags differ from the ones that the new annotation asks for.
    pub fn retagged(&self) -> Vec<Kept<'a>> {
        let Some(value) = &self.value else { return Vec::new() };
        if self.old.and_then(Service::tags) == Some(value.raw) {
            return Vec::new();
        }
        self.kept()
            .filter(|kept| {
                kept.current.as_ref().map_or(!value.wanted.is_empty(), |tags| *tags != value.wanted)
            })
            .collect()
    }
}

/// "public IP 203.0.113.7", or what can be said where no address is known.
pub fn name_addresses(addresses: impl IntoIterator<Item = Option<IpAddr>>) -> String {
    let known: Vec<String> =
        addresses.into_iter().flatten().map(|address| address.to_string()).collect();
    match known.len() {
        0 => "its public IP".into(),
        1 => format!("public IP {}", known[0]),
        _ => format!("public IPs {}", known.join(" and ")),
    }
}

/// One container of a Deployment.
pub struct EnvChange<'a> {
    pub old: Option<&'a Container>,
    pub new: &'a Container,
    /// The variable, when it is written out and not empty.
    pub value: Option<Value<'a>>,
    /// This container runs the operator that writes to the router.
    pub is_operator: bool,
    pub view: &'a View,
    pub settings: &'a Settings,
}

impl<'a> EnvChange<'a> {
    pub fn new(
        old: Option<&'a Container>,
        new: &'a Container,
        is_operator: bool,
        view: &'a View,
        settings: &'a Settings,
    ) -> Self {
        let value = new.literal().map(|raw| Value::new(raw, Source::Env, settings));
        Self { old, new, value, is_operator, view, settings }
    }

    /// Whether this change starts shared ingress.
    pub fn turns_on(&self) -> bool {
        self.new.shared_ingress && !self.old.is_some_and(|old| old.shared_ingress)
    }

    /// The value that this change makes the operator write to the router.
    pub fn router_write(&self) -> Option<&Value<'a>> {
        let is_new = self.turns_on() || self.old.is_some_and(|old| old.tags != self.new.tags);
        self.value.as_ref().filter(|_| self.is_operator && self.new.shared_ingress && is_new)
    }

    /// Whether the router can be seen, or is known not to exist.
    pub fn sees_router(&self) -> bool {
        self.view.complete || self.view.service(&self.settings.router).is_some()
    }
}
