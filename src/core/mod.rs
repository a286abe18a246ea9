//! Predicts what the cloud provider and Azure will do with a change.
//!
//! Pure and synchronous: no HTTP, Kubernetes client or files. Every front end calls [`judge`], so
//! they cannot disagree.

pub mod change;
mod correct;
pub mod finding;
pub mod judge;
pub mod model;
pub mod mutation;
mod near_miss;
pub mod policy;
pub mod rules;
pub mod settings;
pub mod tags;
pub mod text;
pub mod value;
pub mod view;
