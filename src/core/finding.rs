//! What a rule has to say.

use std::borrow::Cow;
use std::fmt::Write;

use super::model::Key;
use super::rules::Rule;

/// The part of an object that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Annotation(Cow<'static, str>),
    Env { container: String, name: String },
}

impl Field {
    pub const TAGS: Self = Self::Annotation(Cow::Borrowed(Key::Tags.name()));
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    /// What is wrong.
    pub fault: String,
    /// What would happen.
    pub effect: String,
    /// How to fix it: a sentence that ends in the value or command to paste, where one exists.
    pub fix: String,
    /// A harmless form of the fault, which only warns by default.
    pub minor: bool,
    /// `None` for the annotation or variable that holds the tags.
    pub field: Option<Field>,
}

impl Finding {
    pub fn new(
        rule: &'static Rule,
        fault: impl Into<String>,
        effect: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            rule,
            fault: fault.into(),
            effect: effect.into(),
            fix: fix.into(),
            minor: false,
            field: None,
        }
    }

    pub fn minor(self, minor: bool) -> Self {
        Self { minor, ..self }
    }

    pub fn at(self, field: Field) -> Self {
        Self { field: Some(field), ..self }
    }
}

/// Adds a finding for the first few `faults` and counts the rest, so that a huge value still gets
/// a small reply.
pub fn add_some<T>(
    out: &mut Vec<Finding>,
    mut faults: impl Iterator<Item = T>,
    describe: impl Fn(T) -> Finding,
) {
    out.extend(faults.by_ref().take(3).map(describe));
    if let (rest @ 1.., Some(last)) = (faults.count(), out.last_mut()) {
        _ = write!(last.fault, " (and {rest} more like it)");
    }
}
