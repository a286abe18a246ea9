//! Decides which annotations the webhook writes.

use super::change::ServiceChange;
use super::judge;
use super::model::{Deployment, Family, Key, Object, Service};
use super::policy::{Excuse, Verdict};
use super::settings::Settings;
use super::value::{Source, Value};
use super::view::View;

/// An annotation and the value that it must end up with. `None` removes it.
pub type Edit = (Key, Option<String>);

/// The edits that `new` needs. It needs none once they are applied.
pub fn edits(old: Option<&Object>, new: &Object, view: &View, settings: &Settings) -> Vec<Edit> {
    let mut edits = match (old, new) {
        (None, Object::Service(new)) => tag_new_router(new, view, settings).into_iter().collect(),
        (Some(Object::Service(old)), Object::Service(new)) => keep_record(old, new, view, settings),
        (_, Object::Deployment(new)) if new.meta.is(&settings.operator) => {
            mirror_env(old.and_then(Object::as_deployment), new).into_iter().collect()
        }
        _ => Vec::new(),
    };
    edits.retain(|(key, value)| new.meta().annotations.get(*key) != value.as_deref());
    edits
}

/// A router that is born with its tags never has its public IP recreated for them.
fn tag_new_router(router: &Service, view: &View, settings: &Settings) -> Option<Edit> {
    if !router.meta.is(&settings.router) || router.tags().is_some() {
        return None;
    }
    let raw = view
        .operator
        .as_ref()?
        .main_container()
        .filter(|operator| operator.shared_ingress)?
        .literal()?;
    let mut tagged = router.clone();
    tagged.meta.annotations.set(Key::Tags, raw.into());
    // A mutation must not be the reason for a denial.
    let objects = |verdict: &Verdict| verdict.denies() || verdict.excuse == Some(Excuse::WarnMode);
    let fits = Value::new(raw, Source::Env, settings).is_valid()
        && !judge::service(None, &tagged, view, settings).iter().any(objects);
    fits.then(|| (Key::Tags, Some(raw.into())))
}

fn mirror_env(old: Option<&Deployment>, new: &Deployment) -> Option<Edit> {
    let mirror = new.meta.annotations.get(Key::Tags);
    let is_ours = mirror.is_none() || mirror == old.and_then(Deployment::env);
    is_ours.then(|| (Key::Tags, new.env().map(String::from)))
}

/// Remembers the tags that stay on the public IP when the annotation is removed.
fn keep_record(old: &Service, new: &Service, view: &View, settings: &Settings) -> Vec<Edit> {
    // Mutation runs before the API server fills in what `kubectl replace` leaves out.
    let mut new = new.clone();
    new.inherit(old);
    let uid = &old.meta.uid;
    let change = ServiceChange::new(Some(old), &new, Source::Annotation, view, settings);
    // A record outlives a moment without an address, but only a live Service starts one.
    let remembered: Vec<(Family, &str)> = Family::BOTH
        .into_iter()
        .filter(|family| {
            new.tags().is_none() && change.keeps(*family) && (old.is_live() || old.tags().is_none())
        })
        .filter_map(|family| Some((family, old.current_value(family)?)))
        .collect();
    let has_record = new.retained_for(uid).is_some();
    let Some(&(family, value)) = remembered.first() else {
        let written_by_hand =
            new.tags().is_none() && new.is_public() && old.retained_for(uid).is_none();
        let stale = has_record && !written_by_hand;
        return if stale {
            vec![(Key::Retained, None), (Key::RetainedFamily, None)]
        } else {
            Vec::new()
        };
    };
    // A public IP that is made after the removal has no tags, so the record must not cover it.
    let partial = remembered.len() == 1 && (new.pips().count() == 2 || new.may_gain_family(old));
    let only = partial.then(|| family.as_str()).or(old
        .meta
        .annotations
        .get(Key::RetainedFamily)
        .filter(|_| old.tags().is_none()));
    let mut edits = vec![(Key::RetainedFamily, only.map(String::from))];
    if old.tags().is_some() || !has_record {
        edits.push((Key::Retained, Some(format!("{uid}:{value}"))));
    }
    edits
}
