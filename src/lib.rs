//! An admission webhook and linter for the IP tags of Azure public IPs on Kubernetes.
//!
//! The interface is the `iptag-guard` command. This library only holds its entry point.

mod admission;
mod audit;
mod catalog;
mod certs;
mod check;
mod cli;
mod cluster;
mod core;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
mod input;
mod metrics;
mod report;
mod server;

pub use cli::run;
