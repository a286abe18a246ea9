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

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    /// The shipped pattern that follows `subject.matches(`.
    fn shipped(subject: &str) -> Regex {
        let definitions =
            std::fs::read_to_string(kit::repo("deploy/manifests/webhooks.yaml")).unwrap();
        let (_, rest) = definitions.split_once(&format!("{subject}.matches('")).unwrap();
        Regex::new(rest.split_once('\'').unwrap().0).unwrap()
    }

    /// Every dropped, doubled, wrong and swapped character.
    fn typos(word: &str) -> impl Iterator<Item = String> {
        (0..word.len() - 1).flat_map(move |at| {
            let (before, this, next, after) =
                (&word[..at], &word[at..=at], &word[at + 1..at + 2], &word[at + 2..]);
            [
                next.into(),
                format!("{this}{this}{next}"),
                format!("x{next}"),
                format!("{next}{this}"),
            ]
            .map(|middle| format!("{before}{middle}{after}"))
        })
    }

    #[test]
    fn typos_of_the_annotation_are_found_and_reach_the_webhook() {
        let pattern = shipped("key");
        let others = [
            "azure-ip-tags",
            "azure-pip-iptag",
            "azure_pip_ip_tags",
            "pip-ip-tags",
            "azure-load-balancer-ip-tags",
            "Azure-PIP-IP-Tags",
        ];
        for name in typos("azure-pip-ip-tags").chain(others.map(String::from)) {
            let key = format!("service.beta.kubernetes.io/{name}");
            assert!(of_annotation(&key) && pattern.is_match(&key), "{key}");
        }
    }

    #[test]
    fn typos_of_the_variable_are_found_and_reach_the_webhook() {
        let pattern = shipped("e.name");
        let others =
            ["AZURE_PIP_IP_TAGS", "SHARED_INGRESS_IP_TAGS", "shared_ingress_azure_pip_ip_tags"];
        for name in typos(kit::ENV).chain(others.map(String::from)) {
            assert!(of_env(&name) && pattern.is_match(&name), "{name}");
        }
    }

    #[test]
    fn other_keys_are_left_alone() {
        let (keys, names) = (shipped("key"), shipped("e.name"));
        assert!(!of_annotation("service.beta.kubernetes.io/azure-pip-tags"));
        for name in [
            "azure-pip-name",
            "azure-pip-prefix-id",
            "azure-allowed-service-tags",
            "azure-allowed-ip-ranges",
            "skip-tags",
        ] {
            let key = format!("service.beta.kubernetes.io/{name}");
            assert!(!of_annotation(&key) && !keys.is_match(&key), "{key}");
        }
        for name in ["IMAGE_SHARED_INGRESS_HAPROXY", "DD_TAGS", "PIP_INDEX_URL"] {
            assert!(!of_env(name) && !names.is_match(name), "{name}");
        }
    }
}
