//! The few fields of a Service and a Deployment that the rules read.
//!
//! These types deserialize straight from whole objects and skip the rest, so unknown and newer
//! fields never matter.

mod annotations;
pub mod de;
mod deployment;
mod meta;
mod public_ip;
mod service;

pub use annotations::{Annotations, Key};
pub use deployment::{ARO_HCP, Container, Deployment, ENV, EnvValue, MANAGED_SERVICE};
pub use meta::{Meta, ObjectName};
pub use public_ip::{Family, GeneratedName, Pip};
pub use service::Service;

/// An object of a kind that the rules judge.
#[derive(Clone, Debug)]
pub enum Object {
    Service(Service),
    Deployment(Deployment),
}

impl Object {
    pub const fn meta(&self) -> &Meta {
        match self {
            Self::Service(service) => &service.meta,
            Self::Deployment(deployment) => &deployment.meta,
        }
    }

    pub const fn meta_mut(&mut self) -> &mut Meta {
        match self {
            Self::Service(service) => &mut service.meta,
            Self::Deployment(deployment) => &mut deployment.meta,
        }
    }

    pub const fn kind(&self) -> &'static str {
        match self {
            Self::Service(_) => "Service",
            Self::Deployment(_) => "Deployment",
        }
    }

    pub const fn as_service(&self) -> Option<&Service> {
        match self {
            Self::Service(service) => Some(service),
            Self::Deployment(_) => None,
        }
    }

    pub const fn as_deployment(&self) -> Option<&Deployment> {
        match self {
            Self::Service(_) => None,
            Self::Deployment(deployment) => Some(deployment),
        }
    }
}

impl From<Service> for Object {
    fn from(service: Service) -> Self {
        Self::Service(service)
    }
}

impl From<Deployment> for Object {
    fn from(deployment: Deployment) -> Self {
        Self::Deployment(deployment)
    }
}
