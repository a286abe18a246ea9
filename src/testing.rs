//! What unit tests share.

use std::collections::HashMap;

use crate::core::azure::Inventory;
use crate::input::Source;
use crate::input::azure::Pages;

/// The model's public IPs, through the reader of listings.
pub fn inventory(azure: &kit::model::Azure) -> Inventory {
    let source =
        Source::new("listing", serde_json::Value::from(azure.listing(None)).to_string().as_bytes());
    Pages::<crate::core::azure::PublicIp>::read([source], &mut HashMap::new(), &mut Vec::new())
        .into()
}
