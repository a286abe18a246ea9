//! Pairs manifests with those of `--before`, by kind, name, namespace and then path.

use std::collections::{HashMap, HashSet};
use std::mem::{Discriminant, discriminant};

use super::scope::Scope;
use crate::core::model::{Link, Object};
use crate::core::view::Services;
use crate::input::Manifest;

type Identity = (Discriminant<Object>, String, String);

pub struct Earlier {
    all: Vec<Manifest>,
    /// By identity, then by namespace. Overlays can hold one object several times.
    index: HashMap<Identity, HashMap<String, Namesakes>>,
    installers: Namesakes,
    scope: Scope,
}

#[derive(Default)]
struct Namesakes {
    count: usize,
    /// For each ending of a path, the empty one too, the last manifest whose path ends so.
    by_ending: HashMap<Box<str>, usize>,
    /// The only one, until there is a second. Most never have one.
    first: usize,
}

/// `file`, and then shorter and shorter endings of it.
fn endings(file: &str) -> impl Iterator<Item = &str> {
    std::iter::once(file).chain(file.match_indices('/').map(|(at, _)| &file[at + 1..])).chain([""])
}

fn identity(manifest: &Manifest) -> Identity {
    let object = &manifest.object;
    (discriminant(object), object.kind().into(), object.meta().name.clone())
}

impl Namesakes {
    fn add(&mut self, index: usize, all: &[Manifest]) {
        self.count += 1;
        if self.count == 1 {
            self.first = index;
            return;
        }
        for index in (self.count == 2).then_some(self.first).into_iter().chain([index]) {
            self.by_ending
                .extend(endings(&all[index].place.file).map(|ending| (ending.into(), index)));
        }
    }

    fn nearest(&self, manifest: &Manifest) -> Option<usize> {
        // Values have no name, so among several only the file's can tell which is which.
        let is_telling =
            |ending: &&str| !ending.is_empty() || !manifest.object.meta().name.is_empty();
        let mut endings = endings(&manifest.place.file).filter(is_telling);
        endings
            .find_map(|ending| self.by_ending.get(ending).copied())
            .or((self.count == 1).then_some(self.first))
    }
}

impl Earlier {
    /// Also returns their Services, taken as applied.
    pub fn new(mut all: Vec<Manifest>, scope: Scope) -> (Self, Services) {
        let mut services = Services::default();
        for manifest in &mut all {
            if let Object::Service(service) = &mut manifest.object {
                service.presume_applied();
                services.insert(service.clone());
            }
        }
        let (mut index, mut installers) =
            (HashMap::<_, HashMap<_, Namesakes>>::new(), Namesakes::default());
        for (at, manifest) in all.iter().enumerate() {
            let namespace = manifest.object.meta().namespace.clone();
            index
                .entry(identity(manifest))
                .or_default()
                .entry(namespace)
                .or_default()
                .add(at, &all);
            if matches!(manifest.object, Object::Installer(_)) {
                installers.add(at, &all);
            }
        }
        (Self { all, index, installers, scope }, services)
    }

    fn namesakes(&self, identity: &Identity, namespace: &str) -> Option<&Namesakes> {
        let by_namespace = self.index.get(identity)?;
        // One side may leave the namespace to `kubectl -n`.
        let only = || {
            by_namespace.values().next().filter(|_| namespace.is_empty() && by_namespace.len() == 1)
        };
        by_namespace.get(namespace).or_else(|| by_namespace.get("")).or_else(only)
    }

    pub fn find(&self, manifest: &Manifest) -> Option<&Object> {
        // A Job cannot be edited, so each release tends to give it a new name.
        let installers =
            matches!(manifest.object, Object::Installer(_)).then_some(&self.installers);
        let namesakes = self
            .namesakes(&identity(manifest), &manifest.object.meta().namespace)
            .or(installers)?;
        Some(&self.all[namesakes.nearest(manifest)?].object)
    }

    /// The earlier Services, and makers of Services, that `checked` should have and does not.
    pub fn removed(&self, checked: &[Manifest]) -> Vec<&Manifest> {
        let mut paired = HashSet::new();
        // By the first of some namesakes, how many of the checked manifests are theirs.
        let mut successors: HashMap<usize, usize> = HashMap::new();
        let service = discriminant(&Object::Service(crate::core::model::Service::default()));
        for manifest in checked {
            let (own, kind, name) = identity(manifest);
            // A patch shows that its Service is still there.
            let identities = [Some(own), (kind == "Service" && own != service).then_some(service)];
            for variant in identities.into_iter().flatten() {
                let identity = (variant, kind.clone(), name.clone());
                if let Some(namesakes) =
                    self.namesakes(&identity, &manifest.object.meta().namespace)
                {
                    paired.extend(namesakes.nearest(manifest));
                    *successors.entry(namesakes.first).or_default() += 1;
                }
            }
        }
        let shared_files: HashSet<&str> =
            paired.iter().map(|at| &*self.all[*at].place.file).collect();
        let makes_a_service = |object: &Object| match object {
            Object::Carrier(carrier) => carrier
                .parts
                .iter()
                .any(|part| matches!(part.link, Link::Parent | Link::Name { .. })),
            other => other.as_service().is_some(),
        };
        // With as many namesakes as before, a file has only been moved.
        let is_outnumbered = |old: &Manifest| {
            let namesakes = self.namesakes(&identity(old), &old.object.meta().namespace);
            namesakes
                .is_some_and(|all| successors.get(&all.first).is_none_or(|now| *now < all.count))
        };
        let unpaired =
            self.all.iter().enumerate().filter(|(at, _)| !paired.contains(at)).map(|(_, old)| old);
        unpaired
            .filter(|old| makes_a_service(&old.object) && is_outnumbered(old))
            .filter(|old| {
                self.scope.covers(&old.place.file, shared_files.contains(&*old.place.file))
            })
            .collect()
    }
}
