//! Reads users' files: any usual encoding, YAML or JSON, with the place of every value.

pub mod cloud_config;
mod deserialize;
pub mod files;
mod installer;
mod json;
pub mod manifest;
mod node;
mod source;
mod yaml;

use std::fmt;

pub use node::{Node, Span, Value};
pub use source::{Place, Source, decode};

use crate::core::text;

/// The deepest nesting that is read.
const MAX_DEPTH: usize = 100;

/// Why a text cannot be read, and at which byte.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    pub at: Option<usize>,
    pub cause: String,
}

impl Fault {
    pub fn new(at: usize, cause: impl Into<String>) -> Self {
        Self { at: Some(at), cause: cause.into() }
    }
}

/// A file that cannot be read as what it should be. It never quotes the file, which may hold secrets.
#[derive(Debug, serde::Serialize, thiserror::Error)]
pub struct InputError {
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    pub message: String,
}

impl InputError {
    pub fn new(file: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line: None, column: None, message: message.to_string() }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::visible(&self.file, usize::MAX))?;
        [self.line, self.column].iter().flatten().try_for_each(|number| write!(f, ":{number}"))?;
        write!(f, ": {}", text::visible(&self.message, 1000))
    }
}

/// The documents of a YAML or JSON stream, without the empty ones.
pub fn documents(text: &str) -> Result<Vec<Node<'_>>, Fault> {
    let parsed = if text.trim_start().starts_with(['{', '[']) {
        // It may be YAML's flow style, but if it is neither, JSON's complaint is the useful one.
        json::parse(text).or_else(|fault| yaml::parse(text).map_err(|_| fault))
    } else {
        yaml::parse(text)
    };
    let mut documents = parsed.map_err(|fault| blame_template(text, fault))?;
    documents.retain(|document| !matches!(document.value, Value::Null));
    Ok(documents)
}

fn blame_template(text: &str, fault: Fault) -> Fault {
    let line_start =
        text[..text.floor_char_boundary(fault.at.unwrap_or(0))].rfind('\n').map_or(0, |at| at + 1);
    // A parser notices a template on its line or a little later.
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let opens =
            line.trim_start().starts_with("{{") || line.contains(": {{") || line.contains("- {{");
        if opens
            && line.contains("}}")
            && line.len() < 1000
            && (line_start.saturating_sub(200)..=line_start).contains(&start)
        {
            let at = start + line.find("{{").unwrap_or(0);
            return Fault::new(
                at,
                "this is an unrendered template; render it first, as in `helm template CHART | iptag-guard check -`",
            );
        }
        start += line.len();
    }
    fault
}
