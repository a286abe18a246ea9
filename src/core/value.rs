//! A tags value under judgement, from the annotation or from the operator's variable.

use std::cell::OnceCell;

use super::correct::correct;
use super::finding::Finding;
use super::model::{ENV, Key};
use super::rules;
use super::settings::Settings;
use super::tags::{self, TagSet};
use super::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Annotation,
    Env,
}

pub struct Value<'a> {
    pub raw: &'a str,
    /// What the provider makes of it.
    pub wanted: TagSet<'a>,
    pub source: Source,
    pub settings: &'a Settings,
    /// Off while a correction is itself being checked.
    offers_corrections: bool,
    /// Whether the value rules found at most harmless faults, once they have run.
    sound: OnceCell<bool>,
}

impl<'a> Value<'a> {
    pub fn new(raw: &'a str, source: Source, settings: &'a Settings) -> Self {
        Self {
            raw,
            wanted: TagSet::parse(raw),
            source,
            settings,
            offers_corrections: true,
            sound: OnceCell::new(),
        }
    }

    /// The pairs that have both a type and a value.
    pub fn pairs(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        tags::pieces(self.raw).filter_map(tags::Piece::whole)
    }

    /// What the value rules find.
    pub fn findings(&self) -> Vec<Finding> {
        let findings = rules::on_value(self);
        _ = self.sound.set(are_harmless(&findings));
        findings
    }

    /// Whether whatever reads this value accepts it.
    pub fn is_valid(&self) -> bool {
        (self.source == Source::Annotation || tags::operator_objection(self.raw).is_none())
            && *self.sound.get_or_init(|| are_harmless(&rules::on_value(self)))
    }

    /// Whether a fix may propose `raw`: it is valid here, and short enough to paste.
    pub fn offers(&self, raw: &str) -> bool {
        let proposal =
            || Value { offers_corrections: false, ..Value::new(raw, self.source, self.settings) };
        self.offers_corrections && raw.len() <= text::PASTEABLE && proposal().is_valid()
    }

    /// The valid value that the author most likely meant.
    pub fn corrected(&self) -> Option<String> {
        let guess = self.offers_corrections.then(|| correct(self.raw, self.settings))??;
        self.offers(&guess).then_some(guess)
    }

    /// The line that sets this annotation or variable to `raw`.
    pub fn assignment(&self, raw: &str) -> String {
        match self.source {
            Source::Annotation => text::yaml_line(Key::Tags.name(), raw),
            Source::Env => format!("{ENV}={raw}"),
        }
    }

    /// The corrected line to paste, or `advice` when no correction makes the whole value valid.
    pub fn fix_or(&self, advice: impl FnOnce() -> String) -> String {
        self.corrected().map_or_else(advice, |raw| format!("Use {}", self.assignment(&raw)))
    }

    /// How messages call the place that holds this value.
    pub const fn place(&self) -> &'static str {
        match self.source {
            Source::Annotation => "azure-pip-ip-tags",
            Source::Env => ENV,
        }
    }

    /// What a fault leads to: `by_provider`, unless the operator stops at it first.
    pub fn effect(&self, by_provider: &'static str) -> &'static str {
        match self.source {
            Source::Annotation => by_provider,
            Source::Env => "the HyperShift operator would exit at start-up",
        }
    }
}

fn are_harmless(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.minor)
}
