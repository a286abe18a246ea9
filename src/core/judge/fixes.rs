//! Judges each suggested fix as an edit, so that it is safe to paste.

use crate::core::change::ServiceChange;
use crate::core::finding::{Field, Finding};
use crate::core::keys::Key;
use crate::core::provider::{Effect, Fate, predict};
use crate::core::tags_value::{TagsValue, WrittenIn};
use crate::core::text::quote;
use crate::core::wording::public_ips;

/// Where the fix would cost an address, it says so, after the edit that keeps the address.
pub fn made_safe(mut finding: Finding, change: &ServiceChange<'_>) -> Finding {
    let Some((key, value)) = &finding.suggestion else { return finding };
    let mut edited = change.service.clone();
    edited.meta.annotations.set(*key, value);
    let prediction = predict(change.old, Some(&edited), change.world);
    let goes_anyway = |effect: &Effect<'_>| {
        let mut released = change.prediction.effects.iter().filter(|other| !other.is_selected());
        // With tags that Azure refuses, it is gone already.
        effect.ip.tag_set().is_incompatible()
            || released.any(|other| other.ip.family == effect.ip.family)
    };
    let is_lost = |effect: &&Effect<'_>| {
        (matches!(effect.fate, Fate::Recreated) || (effect.held && !effect.is_selected()))
            && !goes_anyway(effect)
    };
    let lost: Vec<&Effect<'_>> = prediction.effects.iter().filter(is_lost).collect();
    let Some(first) = lost.first() else { return finding };
    let current = first.ip.tag_set().to_value();
    let instead = match (&finding.field, &change.value) {
        (Some(Field::Key(written)), _) => format!("remove {}", quote(written)),
        (None, Some(value))
            if *key == Key::Tags && !current.is_empty() && value.offers(&current) =>
        {
            format!("use {}", value.assignment(&current))
        }
        (None, Some(TagsValue { written_in: WrittenIn::Variable, .. })) => {
            "unset the variable".into()
        }
        (None, Some(_)) => "remove the annotation".into(),
        _ => "leave it at that".into(),
    };
    finding.fix = format!(
        "To keep {}, {instead}. This would cost the address: {}",
        public_ips(lost.iter().copied()),
        finding.fix
    );
    finding
}
