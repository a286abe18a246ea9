//! Finds the operator's variables on a `hypershift install` command line in a pod.

use super::{Node, Span};
use crate::core::model::{Container, ENV, EnvValue, MANAGED_SERVICE};

const ENV_FLAG: &str = "--additional-operator-env-vars";
const MANAGED_FLAG: &str = "--managed-service";
/// No command line can hold a NUL.
const LITERAL_DOLLAR: char = '\0';

/// The operator's container as the pod would install it, and where the variable is written.
pub fn find(text: &str, pod: &Node<'_>) -> Option<(Container, Span)> {
    let containers = ["initContainers", "containers"]
        .into_iter()
        .filter_map(|key| pod.get(key))
        .flat_map(Node::items);
    containers
        .filter_map(|container| read(text, container))
        .max_by_key(|(found, _)| found.tags.is_some())
}

/// One word of a command line.
struct Word {
    text: String,
    /// A shell or the kubelet replaces part of it.
    expands: bool,
    /// The YAML string that it is in.
    span: Span,
}

fn read(text: &str, container: &Node<'_>) -> Option<(Container, Span)> {
    let arguments =
        ["command", "args"].into_iter().filter_map(|key| container.get(key)).flat_map(Node::items);
    let words: Vec<Word> = arguments.flat_map(words_of).collect();
    // The flag is often passed through a variable, so only a value that is written out counts.
    let mut operator =
        Container { name: "operator".into(), shared_ingress: true, ..Container::default() };
    let mut place = words
        .windows(2)
        .find(|pair| pair[0].text.ends_with("hypershift") && pair[1].text == "install")
        .map(|pair| pair[0].span);
    for (flag, word, value) in flags(&words) {
        let assignments = if flag == ENV_FLAG {
            assignments(value)
        } else {
            vec![(MANAGED_SERVICE, value.to_owned())]
        };
        for (name, value) in assignments {
            let before = operator.near_misses.len();
            let indirect = word.expands && value.contains(['$', '`']);
            operator.set(
                name,
                if indirect { EnvValue::Indirect(value) } else { EnvValue::Literal(value) },
            );
            if name == ENV || (operator.tags.is_none() && operator.near_misses.len() > before) {
                place = Some(locate(text, word.span, name));
            }
        }
    }
    Some((operator, place?))
}

/// Each flag of interest, the word that holds its value, and the value.
fn flags(words: &[Word]) -> impl Iterator<Item = (&'static str, &Word, &str)> {
    words.iter().enumerate().filter_map(|(index, word)| {
        [ENV_FLAG, MANAGED_FLAG].into_iter().find_map(|flag| {
            match word.text.strip_prefix(flag)? {
                "" => words.get(index + 1).map(|next| (flag, next, next.text.as_str())),
                rest => Some((flag, word, rest.strip_prefix('=')?)),
            }
        })
    })
}

/// An argument as one word, or the words of the shell script that it is.
fn words_of(argument: &Node<'_>) -> Vec<Word> {
    let (text, span) = (argument.text().unwrap_or_default(), argument.span);
    let one_flag = text.starts_with(&format!("{ENV_FLAG}="));
    if one_flag
        || !text.contains(char::is_whitespace)
        || !(text.contains(ENV_FLAG) || text.contains("hypershift install"))
    {
        return vec![Word { text: text.into(), expands: text.contains("$("), span }];
    }
    let script = text.replace("\\\n", "");
    // Line by line, so that a quote left open in a here-document spoils nothing else.
    script
        .lines()
        .map(plain_words)
        .flat_map(|line| {
            shlex::split(&line)
                .unwrap_or_else(|| line.split_whitespace().map(String::from).collect())
        })
        .map(|word| Word {
            expands: word.contains(['$', '`']),
            text: word.replace(LITERAL_DOLLAR, "$"),
            span,
        })
        .collect()
}

/// Does what shlex leaves out: operators end a word, and single quotes keep a `$` from expanding.
fn plain_words(line: &str) -> String {
    let mut quote = None;
    let convert = |c: char| match (quote, c) {
        (None, ';' | '&' | '|' | '<' | '>') => ' ',
        (Some('\''), '$') => LITERAL_DOLLAR,
        (None, '"' | '\'') => *quote.insert(c),
        _ => quote.take_if(|open| *open == c).unwrap_or(c),
    };
    line.chars().map(convert).collect()
}

/// Splits `A=1,B=2`. A piece that names no variable is one more tag of the value before it.
fn assignments(list: &str) -> Vec<(&str, String)> {
    let is_variable =
        |name: &str| !name.is_empty() && (name.contains('_') || !name.contains(char::is_lowercase));
    let mut found: Vec<(&str, String)> = Vec::new();
    for piece in list.split(',').map(|piece| piece.trim_matches('"')) {
        match (piece.split_once('=').filter(|(name, _)| is_variable(name)), found.last_mut()) {
            (Some((name, value)), _) => found.push((name, value.into())),
            (None, Some((_, value))) => value.extend([",", piece]),
            (None, None) => {}
        }
    }
    found
}

/// Narrows a YAML string to its last assignment of `name` outside a comment.
fn locate(text: &str, within: Span, name: &str) -> Span {
    let written = text.get(within.start..within.end).unwrap_or_default();
    let (mut found, mut line_start) = (within, within.start);
    for line in written.split_inclusive('\n') {
        if let Some(at) =
            line.rfind(&format!("{name}=")).filter(|_| !line.trim_start().starts_with('#'))
        {
            let length = line[at..].find([' ', '\n', '"', '\'', '\\']).unwrap_or(line.len() - at);
            found = Span { start: line_start + at, end: line_start + at + length };
        }
        line_start += line.len();
    }
    found
}
