//! Gathers the files of an audit.

use std::collections::HashSet;
use std::path::PathBuf;

use super::azure::{LoadBalancer, Operation, PublicIp};
use super::listing::{Item, Listing};
use crate::core::finding::Field;
use crate::core::model::{Object, ObjectName, Service};
use crate::core::view::View;
use crate::input::manifest::Manifests;
use crate::input::{InputError, Place, Source};

#[derive(Default)]
pub struct Inputs {
    /// With the place of the tags, or else of the name. Services from the cluster have none.
    pub(super) services: Vec<(Service, Option<Place>)>,
    seen: HashSet<(ObjectName, String)>,
    pub(super) public_ips: Listing<PublicIp>,
    pub(super) load_balancers: Listing<LoadBalancer>,
    pub(super) operations: Listing<Operation>,
    pub(super) errors: Vec<InputError>,
}

impl Inputs {
    pub fn read(
        services: &[PathBuf],
        public_ips: &[PathBuf],
        load_balancers: &[PathBuf],
        operations: &[PathBuf],
    ) -> Self {
        let read = |paths: &[PathBuf]| paths.iter().map(|path| Source::read(path)).collect();
        Self::from_sources([services, public_ips, load_balancers, operations].map(read))
    }

    /// In the order of [`Self::read`].
    pub fn from_sources(
        [services, public_ips, load_balancers, operations]: [Vec<Result<Source, InputError>>; 4],
    ) -> Self {
        let mut inputs = Self::default();
        for source in services {
            match source {
                Ok(source) => inputs.add_services(&source),
                Err(error) => inputs.errors.push(error),
            }
        }
        inputs.public_ips = listing(public_ips, &mut inputs.errors);
        inputs.load_balancers = listing(load_balancers, &mut inputs.errors);
        inputs.operations = listing(operations, &mut inputs.errors);
        inputs
    }

    fn add_services(&mut self, source: &Source) {
        let mut found = Manifests::default();
        found.add(source);
        let has_services = found.all.iter().any(|manifest| manifest.kind == "Service");
        let is_empty_list = found.lists > 0 && found.all.is_empty() && found.passed_over == 0;
        if !has_services && !is_empty_list && found.errors.is_empty() {
            found.errors.push(InputError::new(
                &*source.name,
                "it holds no Service; expected the output of `kubectl get services -A -o json`",
            ));
        }
        self.errors.append(&mut found.errors);
        for manifest in found.all {
            let place = manifest.place_of(&Field::TAGS).clone();
            if let Object::Service(service) = manifest.object {
                self.add_service(service, Some(place));
            }
        }
    }

    pub fn add_cluster(&mut self, view: &View) {
        for service in view.services() {
            self.add_service(Service::clone(service), None);
        }
    }

    /// Without a UID, two Services of one name may be in two clusters, so both are kept.
    fn add_service(&mut self, service: Service, place: Option<Place>) {
        if service.meta.uid.is_empty()
            || self.seen.insert((service.meta.id(), service.meta.uid.clone()))
        {
            self.services.push((service, place));
        }
    }
}

fn listing<T: Item>(
    sources: Vec<Result<Source, InputError>>,
    errors: &mut Vec<InputError>,
) -> Listing<T> {
    let mut listing = Listing::default();
    for source in sources {
        if let Err(error) = source.and_then(|source| listing.add(&source)) {
            listing.has_errors = true;
            errors.push(error);
        }
    }
    listing
}
