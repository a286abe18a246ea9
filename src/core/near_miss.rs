//! Recognises keys that were meant to be the annotation or the variable.
//!
//! The webhook's matchConditions hold a coarser pattern for each, which a test keeps in step.

use strsim::osa_distance;

use super::text::fold;

/// How many are remembered of one object or container.
pub const MOST: usize = 16;

const TAGS: &str = "azurepipiptags";
/// `azure-pip-tags` is a valid annotation, and so typos of it are not ours to report.
const RESOURCE_TAGS: &str = "azurepiptags";
const ENV: &str = "sharedingressazurepipiptags";

/// For a key that is not exactly the annotation.
pub fn of_annotation(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    // Runs on every annotation of every request, so most must leave before any allocation.
    if name.len() > 80 || !(contains(name, "ip") || contains(name, "tag")) {
        return false;
    }
    let folded = fold(name);
    let other_words = contains(name, "azure")
        && contains(name, "-ip-tag")
        && folded.trim_end_matches('s').ends_with("iptag");
    if other_words || folded.ends_with(TAGS) || folded == "pipiptags" {
        return true;
    }
    folded.len().abs_diff(TAGS.len()) <= 2 && {
        let distance = osa_distance(&folded, TAGS);
        distance <= 2 && distance <= osa_distance(&folded, RESOURCE_TAGS)
    }
}

/// For a name that is not exactly the variable.
pub fn of_env(name: &str) -> bool {
    if name.len() > 80 || !(contains(name, "tag") || contains(name, "pip")) {
        return false;
    }
    let folded = fold(name);
    folded == TAGS
        || (folded.starts_with("sharedingress") && folded.ends_with("tags"))
        || osa_distance(&folded, ENV) <= 2
}

fn contains(text: &str, part: &str) -> bool {
    text.as_bytes().windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}
