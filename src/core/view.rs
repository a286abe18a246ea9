//! What is known of the rest of the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::model::{Deployment, GeneratedName, ObjectName, Pip, Service};

/// More Services than this on one address add nothing to a message, and would slow every request.
const MOST_HOLDERS: usize = 64;

#[derive(Debug, Default)]
pub struct View {
    services: BTreeMap<Arc<ObjectName>, Arc<Service>>,
    /// Sorted, so that the Services with one handle are neighbours.
    holders: BTreeSet<(Handle, Arc<ObjectName>)>,
    pub operator: Option<Deployment>,
    /// It has seen the whole cluster, so what it lacks does not exist.
    pub complete: bool,
}

/// A way to reach a public IP that a Service holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Handle {
    Address(IpAddr),
    /// The base of a generated name, or a user's own name. In lower case.
    Name(Box<str>),
}

impl Handle {
    fn of_name(name: &str) -> Self {
        Self::Name(
            GeneratedName::parse(name).map_or(name, |name| name.base).to_ascii_lowercase().into(),
        )
    }

    fn all_of(service: &Service) -> Vec<Self> {
        let mut handles = Vec::new();
        for (family, pip) in service.pips() {
            let Some(address) = service.address(family) else { continue };
            handles.push(Self::Address(address));
            handles.push(match pip {
                Pip::Named(name) => Self::of_name(name),
                // A Service that is pinned to its own address still holds its generated name.
                Pip::Own(_) | Pip::Address(_) => {
                    Self::Name(GeneratedName::base_of(&service.meta.uid).into())
                }
            });
        }
        handles
    }
}

impl View {
    pub fn service(&self, id: &ObjectName) -> Option<&Arc<Service>> {
        self.services.get(id)
    }

    pub fn services(&self) -> impl ExactSizeIterator<Item = &Arc<Service>> {
        self.services.values()
    }

    pub fn insert(&mut self, service: Service) {
        let id = Arc::new(service.meta.id());
        self.remove(&id);
        self.holders
            .extend(Handle::all_of(&service).into_iter().map(|handle| (handle, Arc::clone(&id))));
        self.services.insert(id, Arc::new(service));
    }

    pub fn remove(&mut self, id: &ObjectName) {
        if let Some((id, service)) = self.services.remove_entry(id) {
            for handle in Handle::all_of(&service) {
                self.holders.remove(&(handle, Arc::clone(&id)));
            }
        }
    }

    /// The live Services that have the public IP which a pin selects.
    pub fn holders(&self, pip: Pip<'_>) -> Vec<&Service> {
        let handle = match pip {
            _ if self.holders.is_empty() => return Vec::new(),
            Pip::Own(_) => return Vec::new(),
            Pip::Named(name) => Handle::of_name(name),
            Pip::Address(address) => Handle::Address(address),
        };
        self.holders
            .range((handle.clone(), Arc::new(ObjectName::new("", "")))..)
            .take_while(|(other, _)| *other == handle)
            .take(MOST_HOLDERS)
            .filter_map(|(_, id)| self.services.get(id).map(Arc::as_ref))
            .collect()
    }
}
