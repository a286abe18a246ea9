//! The result of `check` or `audit`, with one file per output format.

mod github;
mod json;
mod sarif;
mod text;

use crate::core::model::{Meta, ObjectName};
use crate::core::policy::Verdict;
use crate::core::text::counted;
use crate::input::{InputError, Place};

#[derive(Default)]
pub struct Report {
    /// How many objects were judged.
    pub checked: usize,
    /// What follows that number in the summary.
    pub scope: String,
    pub entries: Vec<Entry>,
    pub errors: Vec<InputError>,
    /// What could not be concluded from the input, and why.
    pub notes: Vec<String>,
    /// Service, address, wanted tags, real tags and state. Already safe to print.
    pub table: Vec<[String; 5]>,
}

pub struct Entry {
    pub verdict: Verdict,
    pub kind: &'static str,
    /// For an Azure resource, the namespace is its resource group.
    pub object: ObjectName,
    pub place: Option<Place>,
}

impl Entry {
    pub fn of_object(
        verdict: Verdict,
        kind: &'static str,
        meta: &Meta,
        place: Option<&Place>,
    ) -> Self {
        Self { verdict, kind, object: meta.id(), place: place.cloned() }
    }

    /// The object and the message, for formats that have no field for the object.
    fn headline(&self) -> String {
        format!("{} {}: {}", self.kind, self.object, self.verdict.message())
    }
}

impl Report {
    fn summary(&self) -> String {
        let denials = self.entries.iter().filter(|entry| entry.verdict.denies()).count();
        let unread = match self.errors.len() {
            0 => String::new(),
            count => format!(", {}", counted(count, "unreadable input")),
        };
        format!(
            "Checked {}{}: {}, {}{unread}.",
            counted(self.checked, "object"),
            self.scope,
            counted(denials, "denial"),
            counted(self.entries.len() - denials, "warning")
        )
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

impl Format {
    pub fn render(self, report: &Report, colour: bool) -> String {
        match self {
            Self::Text => text::render(report, colour),
            Self::Json => json::render(report),
            Self::Sarif => sarif::render(report),
            Self::Github => github::render(report),
        }
    }
}
