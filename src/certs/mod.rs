//! The serving certificate, from files, from a CA in a Secret, or made up for development.

mod authority;
pub mod development;
pub mod files;
mod identity;
mod keyring;
pub mod managed;
mod tls;

pub use identity::Pem;
pub use tls::Tls;
