//! Cuts `managedFields` out of a review before it is parsed.
//!
//! No rule reads it, yet it holds about half of a review's tokens, and searching for its end is
//! many times faster than parsing past it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memchr2;
use memchr::memmem::Finder;

const START: &str = r#","managedFields":["#;
const END: &str = r#"]},"spec":"#;

/// `json` with each `managedFields` list emptied, where it has the API server's layout.
///
/// Both markers hold a bare quote that a letter follows, so neither can lie inside a string. With
/// no bracket between them, the second closes the first. Anything else is left to the parser.
pub fn without_managed_fields(json: &str) -> Cow<'_, str> {
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(START));
    let (mut kept, mut rest) = (String::new(), json);
    while let Some(at) = FINDER.find(rest.as_bytes()) {
        let (head, list) = rest.split_at(at + START.len());
        let tail = memchr2(b'[', b']', list.as_bytes()).map(|bracket| &list[bracket..]);
        let Some(tail) = tail.filter(|tail| tail.starts_with(END)) else { break };
        kept.reserve(head.len() + tail.len());
        kept.push_str(head);
        rest = tail;
    }
    if kept.is_empty() { json.into() } else { (kept + rest).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_objects_lose_the_list_and_nothing_else() {
        let object = |list: &str| {
            format!(
                r#"{{"metadata":{{"name":"a","managedFields":[{list}]}},"spec":{{"ports":[1]}}}}"#
            )
        };
        let review = |list: &str| format!(r#"{{"object":{0},"oldObject":{0}}}"#, object(list));
        assert_eq!(
            without_managed_fields(&review(r#"{"fieldsV1":{"k:{\"port\":1}":{}}}"#)),
            review("")
        );
    }

    #[test]
    fn any_other_layout_is_left_whole() {
        for json in [
            r#"{"metadata":{"a":1,"managedFields":[{}],"annotations":{},"finalizers":["f"]},"spec":{}}"#,
            r#"{"metadata":{"a":1,"managedFields":[{"x":{"y":[]},"spec":{}}]},"spec":{}}"#,
            r#"{"metadata":{"a":1,"managedFields":[{"manager":"]},\"spec\":"}]},"spec":{}}"#,
            r#"{"metadata":{"a":",\"managedFields\":[","finalizers":["f"]},"spec":{}}"#,
            r#"{"metadata":{"a":1,"managedFields":[{"#,
        ] {
            assert_eq!(without_managed_fields(json), json);
        }
    }
}
