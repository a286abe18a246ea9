//! Builds [`Node`]s from YAML, with anchors and merge keys, and scalars typed as kubectl types them.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};

use super::node::Entry;
use super::{Fault, MAX_DEPTH, Node, Span, Value};

/// Aliases may stand for this many bytes, plus four times the size of the text.
const ALIAS_BYTES: usize = 16 << 20;
/// What a value counts for in that budget, besides its text.
const NODE_BYTES: usize = 16;

pub fn parse(text: &str) -> Result<Vec<Node<'_>>, Fault> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder {
        events: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        budget: ALIAS_BYTES + 4 * text.len(),
    };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(..), _) => {
                let first = builder.next()?;
                documents.push(builder.build(first, 0)?.node);
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Built<'a>>,
    budget: usize,
}

/// A node with its size and height once its aliases are expanded.
#[derive(Clone)]
struct Built<'a> {
    node: Node<'a>,
    size: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        let offset = |marker: &Marker| marker.byte_offset().unwrap_or_default();
        match self.events.next() {
            Some(Ok((event, span))) => {
                Ok((event, Span { start: offset(&span.start), end: offset(&span.end) }))
            }
            Some(Err(error)) => {
                Err(Fault::new(offset(error.marker()), format!("invalid YAML: {}", error.info())))
            }
            None => Ok((Event::StreamEnd, Span { start: 0, end: 0 })),
        }
    }

    fn build(
        &mut self,
        (event, span): (Event<'a>, Span),
        depth: usize,
    ) -> Result<Built<'a>, Fault> {
        let too_deep =
            || Fault::new(span.start, format!("it is nested deeper than {MAX_DEPTH} levels"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let anchor = event.anchor_id();
        let mut built =
            Built { node: Node { span, value: Value::Null }, size: NODE_BYTES, height: 0 };
        built.node.value = match event {
            Event::Alias(id) => {
                let target = self
                    .anchors
                    .get(&id)
                    .ok_or_else(|| Fault::new(span.start, "an alias refers to itself"))?;
                let bomb = || {
                    Fault::new(span.start, "its aliases expand to too much data (an alias bomb)")
                };
                self.budget = self.budget.checked_sub(target.size).ok_or_else(bomb)?;
                return if depth + target.height > MAX_DEPTH {
                    Err(too_deep())
                } else {
                    Ok(target.clone())
                };
            }
            Event::Scalar(text, style, _, tag) => {
                built.size += text.len();
                let is_text =
                    style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix() == "str");
                if is_text { Value::Text(text) } else { plain(text) }
            }
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                while let Some(item) = self.child(&mut built, depth)? {
                    items.push(item);
                }
                Value::List(items.into())
            }
            Event::MappingStart(..) => self.mapping(&mut built, depth)?,
            _ => return Err(Fault::new(span.start, "invalid YAML: a value is missing")),
        };
        if let Some(id) = anchor {
            self.anchors.insert(id, built.clone());
        }
        Ok(built)
    }

    /// The next node in a collection, or `None` at its end.
    fn child(&mut self, parent: &mut Built<'a>, depth: usize) -> Result<Option<Node<'a>>, Fault> {
        let event = self.next()?;
        if matches!(event.0, Event::SequenceEnd | Event::MappingEnd) {
            return Ok(None);
        }
        let child = self.build(event, depth + 1)?;
        parent.size += child.size;
        parent.height = parent.height.max(child.height + 1);
        Ok(Some(child.node))
    }

    fn mapping(&mut self, built: &mut Built<'a>, depth: usize) -> Result<Value<'a>, Fault> {
        let (mut merged, mut own) = (Vec::new(), Vec::new());
        while let Some(key) = self.child(built, depth)? {
            let node = self
                .child(built, depth)?
                .ok_or_else(|| key.fault("invalid YAML: a key has no value"))?;
            let name = match key.value {
                Value::List(_) | Value::Map(_) => return Err(key.fault("a key is a map or a list")),
                Value::Text(name) => name,
                Value::Bool(value) => value.to_string().into(),
                Value::Number(value) => value.to_string().into(),
                Value::Null => "null".into(),
            };
            if name != "<<" {
                own.push(Entry { key: name, key_span: key.span, node });
                continue;
            }
            // A map's own keys win, then those of the earliest merged map.
            for map in
                if node.is_list() { node.items() } else { std::slice::from_ref(&node) }.iter().rev()
            {
                if !map.is_map() {
                    return Err(map.fault("only maps can be merged with <<"));
                }
                merged.extend_from_slice(map.entries());
            }
        }
        own.splice(..0, merged);
        Ok(Value::map(own))
    }
}

/// kubectl reads YAML 1.1, where `yes` and `off` are booleans.
fn plain(text: Cow<'_, str>) -> Value<'_> {
    match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
            Value::Bool(true)
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => {
            Value::Bool(false)
        }
        other => other
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .map_or(Value::Text(text), Value::Number),
    }
}
