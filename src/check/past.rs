//! Finds the object that applying a manifest would replace.

use std::collections::HashMap;

use super::installed_by;
use crate::cluster::snapshot::{Snapshot, Sticky};
use crate::core::model::{Deployment, Meta, Object, ObjectName, Service};
use crate::core::settings::Settings;
use crate::core::view::View;
use crate::input::manifest::Manifest;

pub struct Past {
    view: View,
    origin: Origin,
}

enum Origin {
    /// Everything is judged as a create.
    Unknown,
    Manifests(Earlier),
    Cluster(Snapshot, HashMap<ObjectName, Sticky>),
}

/// By kind and name, then by namespace. Overlays can hold one object several times.
struct Earlier(HashMap<(&'static str, String), HashMap<String, Vec<Manifest>>>);

impl Past {
    pub fn unknown() -> Self {
        Self { view: View::default(), origin: Origin::Unknown }
    }

    pub fn manifests(all: Vec<Manifest>) -> Self {
        let (mut view, mut earlier) = (View::default(), Earlier(HashMap::new()));
        for mut manifest in all {
            if let Object::Service(service) = &mut manifest.object {
                service.presume_applied();
                view.insert(service.clone());
            }
            let ObjectName { namespace, name } = manifest.object.meta().id();
            earlier
                .0
                .entry((manifest.kind, name))
                .or_default()
                .entry(namespace)
                .or_default()
                .push(manifest);
        }
        Self { view, origin: Origin::Manifests(earlier) }
    }

    pub fn cluster(snapshot: Snapshot) -> anyhow::Result<Self> {
        let (view, sticky) = snapshot.services()?;
        Ok(Self { view, origin: Origin::Cluster(snapshot, sticky) })
    }

    pub const fn view(&self) -> &View {
        &self.view
    }

    pub const fn name(&self) -> Option<&'static str> {
        match self.origin {
            Origin::Unknown => None,
            Origin::Manifests(_) => Some("in --before"),
            Origin::Cluster(..) => Some("in the cluster"),
        }
    }

    /// The old and the new object, as the webhook would get them.
    pub fn change(
        &self,
        manifest: &Manifest,
        settings: &Settings,
    ) -> anyhow::Result<(Option<Object>, Object)> {
        let mut new = manifest.object.clone();
        let id = new.meta().id();
        let (old, sticky): (Option<Object>, Sticky) = match &self.origin {
            Origin::Manifests(earlier) => {
                (earlier.find(manifest).map(|old| old.object.clone()), Vec::new())
            }
            Origin::Cluster(_, sticky) if manifest.kind == "Service" => (
                self.view.service(&id).map(|old| Service::clone(old).into()),
                sticky.get(&id).cloned().unwrap_or_default(),
            ),
            Origin::Cluster(snapshot, _) if manifest.kind == "Deployment" => snapshot
                .deployment(&id)?
                .map_or((None, Vec::new()), |(old, sticky)| (Some(old.into()), sticky)),
            _ => (None, Vec::new()),
        };
        for (key, value) in sticky {
            if new.meta().annotations.get(key).is_none() {
                new.meta_mut().annotations.set(key, value);
            }
        }
        if let (Some(Object::Service(old)), Object::Service(new)) = (&old, &mut new) {
            new.inherit(old);
        }
        if id.namespace.is_empty() {
            new.meta_mut().namespace =
                likely_namespace(old.as_ref().map(Object::meta), &new, settings).into();
        }
        Ok((old, new))
    }

    /// The operator as it stands before the installer in `workload` runs.
    pub fn operator(
        &self,
        workload: &Manifest,
        settings: &Settings,
    ) -> anyhow::Result<Option<Object>> {
        let installed =
            |old: &Manifest| Some(installed_by(old, &old.installs.as_ref()?.0, settings));
        Ok(match &self.origin {
            Origin::Unknown => None,
            Origin::Cluster(snapshot, _) => {
                snapshot.deployment(&settings.operator)?.map(|(operator, _)| operator.into())
            }
            // A Job cannot be edited, so each release tends to give it a new name.
            Origin::Manifests(earlier) => {
                earlier.find(workload).and_then(installed).or_else(|| {
                    let installers = earlier
                        .0
                        .values()
                        .flat_map(HashMap::values)
                        .flatten()
                        .filter(|old| old.installs.is_some());
                    nearest(installers, workload).and_then(installed)
                })
            }
        })
    }
}

/// For a manifest that names none, so that the operator and the router are still recognised.
fn likely_namespace<'a>(old: Option<&'a Meta>, new: &Object, settings: &'a Settings) -> &'a str {
    let runs_shared_ingress = new
        .as_deployment()
        .and_then(Deployment::main_container)
        .is_some_and(|main| main.shared_ingress);
    match old.filter(|old| !old.namespace.is_empty()) {
        Some(old) => &old.namespace,
        None if runs_shared_ingress && new.meta().name == settings.operator.name => {
            &settings.operator.namespace
        }
        None => "",
    }
}

impl Earlier {
    fn find(&self, manifest: &Manifest) -> Option<&Manifest> {
        let meta = manifest.object.meta();
        let by_namespace = self.0.get(&(manifest.kind, meta.name.clone()))?;
        // One side may leave the namespace to `kubectl -n`.
        let only = || {
            by_namespace
                .values()
                .next()
                .filter(|_| meta.namespace.is_empty() && by_namespace.len() == 1)
        };
        let same =
            by_namespace.get(&meta.namespace).or_else(|| by_namespace.get("")).or_else(only)?;
        nearest(same.iter(), manifest)
    }
}

/// The candidate whose path ends most like that of `manifest`, and of those the last.
fn nearest<'a>(
    candidates: impl Iterator<Item = &'a Manifest>,
    manifest: &Manifest,
) -> Option<&'a Manifest> {
    candidates.max_by_key(|old| {
        let shared = old
            .place
            .file
            .rsplit('/')
            .zip(manifest.place.file.rsplit('/'))
            .take_while(|(a, b)| a == b)
            .count();
        (shared, &old.place.file, old.place.line)
    })
}
