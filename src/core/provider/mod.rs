//! The one model of the Azure cloud provider. Only this module knows of in-place mutation, sharing
//! and ownership.

mod effect;
mod predict;
mod resolve;
#[cfg(test)]
mod tests;
mod world;

pub use effect::{Effect, Failure, Fate, Obstacle, Prediction, Reason};
pub use predict::predict;
pub use world::{Leaving, World};
