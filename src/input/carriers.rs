//! Finds a Service's annotations in a document that is no Service, at any depth.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::error::Fault;
use super::node::{Content, Entry, Node, Span};
use super::yaml;
use crate::core::finding::Field;
use crate::core::keys::{Key, PROVIDER_PREFIX};
use crate::core::model::{Annotations, CarrierKind, Link, Part};
use crate::core::near_miss;

/// The id of a part, one of its fields, and where that is written.
pub type Spans = Vec<(String, Field, Span)>;

/// What the API server and kubectl add to an object, and which repeats its annotations.
const SKIPPED: [&str; 2] = ["managedFields", "kubectl.kubernetes.io/last-applied-configuration"];
/// How deep YAML in a string, such as Argo CD's `helm.values`, may itself hold more.
const MOST_NESTED: usize = 2;
const MOST_PARTS: usize = 10_000;

/// The parts that `known` describes, and then those that stand anywhere else.
pub fn find(
    text: &str,
    root: &Node<'_>,
    known: Option<&CarrierKind>,
) -> Result<(Vec<Part>, Spans), Fault> {
    let mut walk = Walk { parts: Vec::new(), spans: Vec::new(), described: Vec::new(), nested: 0 };
    if let Some(kind) = known {
        let items = match kind.list {
            [] => std::slice::from_ref(root),
            list => root.at(list).map(Node::items).unwrap_or_default(),
        };
        let is_enabled = |item: &&Node<'_>| {
            !item.get("enabled").is_some_and(|on| matches!(on.content, Content::Bool(false)))
        };
        for item in items.iter().filter(is_enabled).take(MOST_PARTS + 1) {
            let mut part = kind.read_part(item)?;
            let map = Some(kind.annotations_path(item)?)
                .filter(|path| !path.is_empty())
                .and_then(|path| item.at(path));
            walk.spans.extend(locate(map, &mut part.annotations, &part.id));
            let scope = item.at(kind.scope).filter(|_| !kind.scope.is_empty());
            walk.spans
                .extend(scope.map(|scope| (part.id.clone(), Key::Internal.into(), scope.span)));
            walk.described.extend(map.map(|map| map.span.start));
            walk.parts.push(part);
        }
        walk.described.sort_unstable();
    }
    walk.visit(text, root, 0);
    if walk.parts.len() > MOST_PARTS {
        return Err(
            root.fault(format!("it has more than the limit of {MOST_PARTS} sets of annotations"))
        );
    }
    Ok((walk.parts, walk.spans))
}

/// The places of the `annotations` that were read from `map`. Adds the keys that `helm --set` split.
pub fn locate(map: Option<&Node<'_>>, annotations: &mut Annotations, part: &str) -> Spans {
    fn split_keys<'n>(map: &'n Node<'n>, depth: usize, found: &mut Vec<&'n Entry<'n>>) {
        for entry in map.entries().iter().take_while(|_| depth < 4) {
            if depth > 0 && entry.key.starts_with("io/") {
                found.push(entry);
            }
            split_keys(&entry.node, depth + 1, found);
        }
    }
    let Some(map) = map else { return Vec::new() };
    let mut split = Vec::new();
    split_keys(map, 0, &mut split);
    for entry in &split {
        add(annotations, &entry.key, &entry.node);
    }
    let is_read = |entry: &&Entry<'_>| {
        Key::parse(&entry.key).is_some()
            || annotations.near_misses.iter().any(|miss| miss.written == entry.key)
    };
    let read = map.entries().iter().chain(split).filter(is_read);
    read.map(|entry| (part.into(), Field::Key(entry.key.to_string()), span_of(entry))).collect()
}

/// A faulty key is itself marked, and otherwise its value.
fn span_of(entry: &Entry<'_>) -> Span {
    let has_value =
        Key::parse(&entry.key).is_some() && !matches!(entry.node.content, Content::Null);
    if has_value { entry.node.span } else { entry.key_span }
}

/// Whether `name` is one of the annotations, or a near miss. A null value unsets it, as in Helm.
fn add(annotations: &mut Annotations, name: &str, node: &Node<'_>) -> bool {
    // Every real key has a prefix, which tells it from a chart's own settings and from prose.
    if !name.contains('/') || name.contains(char::is_whitespace) {
        return false;
    }
    let Some(value) = node.printed() else { return false };
    if let Some(key) = Key::parse(name) {
        annotations.set(key, &value);
        return true;
    }
    let miss = near_miss::of_annotation(name).filter(|_| annotations.has_room());
    let is_miss = miss.is_some();
    annotations.near_misses.extend(miss.map(|miss| miss.with_value(&value)));
    is_miss
}

struct Walk {
    parts: Vec<Part>,
    spans: Spans,
    /// Where the maps start that have been read as a known carrier's.
    described: Vec<usize>,
    nested: usize,
}

impl Walk {
    /// `path` is a hash, since the keys on the way can be long.
    fn visit(&mut self, text: &str, node: &Node<'_>, path: u64) {
        if self.parts.len() > MOST_PARTS {
            return;
        }
        match &node.content {
            Content::Map(_)
                if self.nested == 0
                    && path != 0
                    && self.described.binary_search(&node.span.start).is_ok() => {}
            Content::Map(entries) => {
                let (mut annotations, mut spans) = (Annotations::default(), Vec::new());
                for entry in entries.iter().filter(|entry| !SKIPPED.contains(&&*entry.key)) {
                    if add(&mut annotations, &entry.key, &entry.node) {
                        spans.push((entry.key.to_string(), span_of(entry)));
                    } else {
                        self.visit(text, &entry.node, below(path, &entry.key));
                    }
                }
                self.add_part(path, annotations, spans);
            }
            Content::List(items) => {
                let (mut annotations, mut spans) = (Annotations::default(), Vec::new());
                for (index, item) in items.iter().enumerate() {
                    match assignment(item) {
                        Some((name, value)) if add(&mut annotations, &name, value) => {
                            spans.push((name, value.span));
                        }
                        _ => self.visit(
                            text,
                            item,
                            match item.text_at(&["name"]) {
                                Some(name) => below(path, name),
                                None => below(path, index),
                            },
                        ),
                    }
                }
                self.add_part(path, annotations, spans);
            }
            Content::Text(inner)
                if self.nested < MOST_NESTED && inner.contains("azure-") && inner.contains(':') =>
            {
                self.visit_nested(text, node.span, inner, path);
            }
            _ => {}
        }
    }

    fn visit_nested(&mut self, text: &str, span: Span, inner: &str, path: u64) {
        let first = self.spans.len();
        self.nested += 1;
        if let Ok(documents) = yaml::parse_nested(inner) {
            for (index, document) in documents.iter().enumerate() {
                self.visit(inner, document, below(path, index));
            }
        } else {
            // A template is no YAML as a whole, but its plain lines are.
            let (mut annotations, mut spans, mut start) = (Annotations::default(), Vec::new(), 0);
            for line in inner.split_inclusive('\n') {
                let parsed =
                    line.contains("azure-").then(|| yaml::parse_nested(line).ok()).flatten();
                for entry in parsed.iter().flatten().flat_map(Node::entries) {
                    if add(&mut annotations, &entry.key, &entry.node) {
                        let within = span_of(entry);
                        spans.push((
                            entry.key.to_string(),
                            Span { start: start + within.start, end: start + within.end },
                        ));
                    }
                }
                start += line.len();
            }
            self.add_part(path, annotations, spans);
        }
        self.nested -= 1;
        // A block of text has the same lines in the file, only indented.
        self.spans[first..].sort_by_key(|(.., within)| within.start);
        let mut rest = text.get(span.start..span.end).unwrap_or_default();
        for (.., within) in &mut self.spans[first..] {
            let before = inner.get(..within.start).unwrap_or_default();
            let lead = before.rsplit('\n').next().unwrap_or_default().trim_start();
            let written = inner
                .get(within.start - lead.len()..within.end)
                .filter(|written| written.len() < 1000);
            let Some(at) = written.and_then(|written| rest.find(written)) else {
                (*within, rest) = (span, "");
                continue;
            };
            let start = span.end - rest.len() + at + lead.len();
            *within = Span { start, end: start + within.end - within.start };
            rest = &rest[at + lead.len()..];
        }
    }

    fn add_part(&mut self, path: u64, annotations: Annotations, spans: Vec<(String, Span)>) {
        let is_the_providers = |(key, _): (Key, &str)| key.name().starts_with(PROVIDER_PREFIX);
        if annotations.iter().any(is_the_providers) || !annotations.near_misses.is_empty() {
            let id = format!("{path:x}");
            self.spans
                .extend(spans.into_iter().map(|(key, span)| (id.clone(), Field::Key(key), span)));
            self.parts.push(Part { id, link: Link::Unknown, service_name: None, annotations });
        }
    }
}

fn below(path: u64, step: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (path, step).hash(&mut hasher);
    hasher.finish()
}

/// The key and value of a Helm parameter, or of an operation of a JSON patch.
fn assignment<'n>(item: &'n Node<'n>) -> Option<(String, &'n Node<'n>)> {
    let value = item.get("value")?;
    let key = if let Some(name) = item.text_at(&["name"]) {
        // What follows the last dot that is not escaped.
        let start = name
            .rmatch_indices('.')
            .find(|(at, _)| !name[..*at].ends_with('\\'))
            .map_or(0, |(at, _)| at + 1);
        name[start..].replace('\\', "")
    } else {
        item.text_at(&["path"])?.rsplit('/').next()?.replace("~1", "/")
    };
    Some((key, value))
}
