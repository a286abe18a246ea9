//! Reads Azure's resources, as `az`, ARM or Resource Graph prints them.

mod listing;
mod resources;

pub use listing::{Pages, read_item};
pub use resources::Item;
