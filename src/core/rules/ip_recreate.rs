use super::{Checks, Rule};
use crate::core::change::{Kept, ServiceChange, name_addresses};
use crate::core::finding::Finding;
use crate::core::model::{Key, Pip};
use crate::core::policy::Severity;
use crate::core::tags::TagSet;
use crate::core::text::{self, PASTEABLE};
use crate::core::value::{Source, Value};

pub static RULE: Rule = Rule {
    id: "ip-recreate",
    default: Severity::Deny,
    summary: "A live Service asks for other tags than it has, and in-place mutation is off.",
    why: "The cloud provider deletes the public IP and makes a new one with another address. No \
          Event says so, and going back gives a third address.",
    fix: "Keep the tags, or accept the new address: in the same edit, set \
          `iptag-guard/allow-change-to` to the new tags, or to `none` when you clear them. If your \
          provider changes tags in place, run with `--in-place-mutation`.",
    example: "service.beta.kubernetes.io/azure-pip-ip-tags: RoutingPreference=Internet\n\
              iptag-guard/allow-change-to: RoutingPreference=Internet",
    checks: Checks { service: Some(check), ..Checks::NONE },
};

fn check(change: &ServiceChange<'_>, out: &mut Vec<Finding>) {
    let Some(value) = change.value.as_ref().filter(|_| !change.settings.in_place) else { return };
    let lost = change.retagged();
    let Some(first) = lost.first() else { return };
    let fault = format!(
        "{} makes the Azure cloud provider delete {}",
        describe_move(change, first, value),
        name_addresses(lost.iter().map(|kept| kept.address))
    );
    let pinned = lost.iter().any(|kept| !matches!(change.new.pip(kept.family), Some(Pip::Own(_))));
    let effect = if change.is_router() {
        "every hosted cluster depends on that address, in DNS and in its worker nodes' API proxy config"
    } else if pinned {
        "a Service pinned to a deleted address gets no new one (a public IP that you made yourself is left alone)"
    } else if first.address.is_some_and(|address| !change.others(Pip::Address(address)).is_empty())
    {
        "that happens once the Services that share it have left"
    } else {
        "the Service gets another address"
    };
    out.push(Finding::new(&RULE, fault, effect, how_to_acknowledge(change, value)));
}

pub(super) fn describe_move(
    change: &ServiceChange<'_>,
    kept: &Kept<'_>,
    value: &Value<'_>,
) -> String {
    let whose = if change.is_router() {
        format!("the IP tags of router {}", change.settings.router)
    } else {
        "IP tags".into()
    };
    format!(
        "changing {whose} from {} to {}",
        kept.current.as_ref().unwrap_or(&TagSet::default()),
        value.wanted
    )
}

pub(super) fn how_to_acknowledge(change: &ServiceChange<'_>, value: &Value<'_>) -> String {
    let key = Key::AllowChangeTo.name();
    let target = value.wanted.to_acknowledgement();
    if !value.is_valid() {
        return format!("Correct the value first. If it still differs, accept that with {key}");
    }
    if target.len() > PASTEABLE {
        return format!("To accept that, set the annotation {key} on the Service to the new tags");
    }
    let meta = &change.new.meta;
    if value.source == Source::Env || change.is_router() {
        return format!(
            "To accept that, run this first: kubectl -n {} annotate --overwrite service {} {key}={}",
            text::shell(&meta.namespace),
            text::shell(&meta.name),
            text::shell(&target)
        );
    }
    format!(
        "To accept that, add this annotation to Service {} in the same edit: {}",
        meta.id(),
        text::yaml_line(key, &target)
    )
}
