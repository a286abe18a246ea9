//! Runs the rules on a change, then the policy on their findings.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::change::{EnvChange, ServiceChange};
use super::finding::{Field, Finding};
use super::model::{Container, Deployment, ENV, Key, Meta, Object, Service};
use super::policy::{self, Excuse, Standing, Verdict};
use super::rules::{self, misspelled_key};
use super::settings::Settings;
use super::tags;
use super::value::{Source, Value};
use super::view::View;

/// Every verdict on creating `new`, or on updating `old` to it.
pub fn judge(old: Option<&Object>, new: &Object, view: &View, settings: &Settings) -> Vec<Verdict> {
    match new {
        Object::Service(new) => service(old.and_then(Object::as_service), new, view, settings),
        Object::Deployment(new) => {
            deployment(old.and_then(Object::as_deployment), new, view, settings)
        }
    }
}

pub fn service(
    old: Option<&Service>,
    new: &Service,
    view: &View,
    settings: &Settings,
) -> Vec<Verdict> {
    let run = |change: &ServiceChange<'_>| {
        let mut findings = change.value.as_ref().map(Value::findings).unwrap_or_default();
        findings.extend(rules::on_service(change));
        findings
    };
    let change = ServiceChange::new(old, new, Source::Annotation, view, settings);
    settle(&change, run, None)
}

fn settle(
    change: &ServiceChange<'_>,
    run: impl Fn(&ServiceChange<'_>) -> Vec<Finding>,
    cover: Option<Excuse>,
) -> Vec<Verdict> {
    let ServiceChange { old, new, view, settings, .. } = *change;
    let cover = cover.or(policy::object_excuse(old.map(|old| &old.meta), &new.meta));
    let standing: Standing<_> = LazyCell::new(|| {
        old.map(|old| run(&ServiceChange::new(Some(old), old, Source::Annotation, view, settings)))
            .unwrap_or_default()
    });
    run(change)
        .into_iter()
        .filter_map(|finding| {
            let excuse = cover.or_else(|| policy::service_excuse(change, &finding, &standing));
            Verdict::new(finding, excuse, settings)
        })
        .collect()
}

fn deployment(
    old: Option<&Deployment>,
    new: &Deployment,
    view: &View,
    settings: &Settings,
) -> Vec<Verdict> {
    let cover = policy::object_excuse(old.map(|old| &old.meta), &new.meta);
    let operator = new.main_container().filter(|_| new.meta.is(&settings.operator));
    let old_by_name: HashMap<&str, &Container> =
        old.iter().flat_map(|old| &old.containers).map(|c| (c.name.as_str(), c)).collect();
    let mut verdicts = Vec::new();
    for container in &new.containers {
        let is_operator = operator.is_some_and(|operator| std::ptr::eq(operator, container));
        let before = if is_operator {
            old.and_then(Deployment::main_container)
        } else {
            old_by_name.get(container.name.as_str()).copied()
        };
        let change = EnvChange::new(before, container, is_operator, view, settings);
        let first = verdicts.len();
        let standing: Standing<_> = LazyCell::new(|| {
            before
                .map(|old| {
                    rules::on_env(&EnvChange::new(Some(old), old, is_operator, view, settings))
                })
                .unwrap_or_default()
        });
        verdicts.extend(rules::on_env(&change).into_iter().filter_map(|finding| {
            let excuse = cover.or_else(|| policy::env_excuse(&change, &finding, &standing));
            Verdict::new(finding, excuse, settings)
        }));
        if let Some(value) = change.router_write() {
            verdicts.extend(router_write(value, cover, view, settings));
        }
        for verdict in &mut verdicts[first..] {
            verdict.finding.field.get_or_insert_with(|| Field::Env {
                container: container.name.clone(),
                name: ENV.into(),
            });
        }
    }
    // `kubectl set env` writes the same value into every container.
    let mut seen = HashSet::new();
    if new.containers.len() > 1 {
        verdicts.retain(|verdict| seen.insert(verdict.to_string()));
    }
    verdicts
}

/// Judges the write that the operator will make, since refusing that one is too late.
fn router_write(
    value: &Value<'_>,
    cover: Option<Excuse>,
    view: &View,
    settings: &Settings,
) -> Vec<Verdict> {
    if tags::operator_objection(value.raw).is_some() {
        return Vec::new();
    }
    let mut old = view.service(&settings.router).map(|router| Service::clone(router));
    if let Some(old) = &mut old {
        // It may have its address by the time the operator restarts and writes.
        old.presumed_live = true;
    }
    let mut new = old.clone().unwrap_or_else(|| {
        let id = settings.router.clone();
        Service::public(Meta { name: id.name, namespace: id.namespace, ..Meta::default() })
    });
    new.meta.annotations.set(Key::Tags, value.raw.into());
    let change = ServiceChange::new(old.as_ref(), &new, Source::Env, view, settings);
    let mut verdicts = settle(&change, rules::on_service, cover);
    verdicts.retain(|verdict| verdict.finding.rule.id != misspelled_key::RULE.id);
    verdicts
}
