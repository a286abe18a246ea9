//! SARIF 2.1.0, for code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Entry, Report};
use crate::catalog;
use crate::core::policy::Severity;

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render(report: &Report) -> String {
    let rules: Vec<Value> = catalog::all()
        .map(|rule| {
            json!({
                "id": rule.id,
                "shortDescription": {"text": rule.summary},
                "fullDescription": {"text": rule.why},
                "help": {"text": rule.fix},
                "defaultConfiguration": {"level": level(rule.default)},
            })
        })
        .collect();
    let errors = report
        .errors
        .iter()
        .map(|error| json!({"level": "error", "message": message(&error.to_string())}));
    let notes = report.notes.iter().map(|note| json!({"level": "note", "message": message(note)}));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "iptag-guard", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": report.errors.is_empty(),
                "toolExecutionNotifications": errors.chain(notes).collect::<Value>(),
            }],
            "columnKind": "unicodeCodePoints",
            "results": report.entries.iter().map(result).collect::<Value>(),
            "properties": {"checked": report.checked},
        }],
    });
    format!("{log:#}\n")
}

fn result(entry: &Entry) -> Value {
    let name = format!("{}/{}", entry.kind, entry.object);
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]});
    if let Some(place) = &entry.place {
        let scheme = if place.file.starts_with('/') { "file://" } else { "" };
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(&place.file, ESCAPED_IN_PATHS))},
            "region": {"startLine": place.line, "startColumn": place.column, "endColumn": place.end_column()},
        });
    }
    json!({
        "ruleId": entry.verdict.finding.rule.id,
        "level": level(entry.verdict.severity),
        "message": message(&format!("{}. {}", entry.headline(), entry.verdict.finding.fix)),
        "locations": [location],
    })
}

/// In a SARIF message `[a](b)` is a link and `{0}` a placeholder, and users' text must be neither.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

const fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Deny => "error",
        Severity::Warn => "warning",
    }
}
