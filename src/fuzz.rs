//! What the fuzz targets run. Each panics when a promise about its output is broken.

use serde_json::{Value as Json, json};

use crate::admission::{self, Review, Subject};
use crate::audit::{self, Inputs};
use crate::check::{self, Past};
use crate::core::model::Key;
use crate::core::settings::Settings;
use crate::core::tags::{TagSet, operator_objection};
use crate::core::text::is_invisible;
use crate::core::value::{Source as From, Value};
use crate::core::view::View;
use crate::input::cloud_config::CloudConfig;
use crate::input::manifest::Manifests;
use crate::input::{Source, decode};
use crate::report::{Format, Report};

/// Both tag parsers, the corrections, and a change from the first line's value to the rest's.
pub fn tags(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (old, new) = text.split_once('\n').unwrap_or(("", &text));
    let settings = Settings::default();
    for source in [From::Annotation, From::Env] {
        let value = Value::new(new, source, &settings);
        assert_eq!(TagSet::parse(&value.wanted.to_value()), value.wanted);
        if let Some(corrected) = value.corrected() {
            assert!(Value::new(&corrected, source, &settings).is_valid());
            assert!(source == From::Annotation || operator_objection(&corrected).is_none());
        }
    }
    let service = |tags: &str| {
        json!({"metadata": {"annotations": {Key::Tags.name(): tags}}, "spec": {"type": "LoadBalancer"},
               "status": {"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}}})
    };
    let request = json!({"uid": "1", "kind": {"kind": "Service"}, "operation": "UPDATE", "object": service(new), "oldObject": service(old)});
    review(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string()
            .as_bytes(),
    );
}

/// Both routes of the webhook.
pub fn review(data: &[u8]) {
    let Ok(text) = decode(data) else { return };
    let (whole, cut) = (Review::read(&text), admission::without_managed_fields(&text));
    let Ok(review) = Review::read(&cut) else { return assert!(whole.is_err()) };
    let settings = Settings { in_place: data.len().is_multiple_of(2), ..Settings::default() };
    let mut view = View::default();
    if let Subject::Change { old: Some(old), .. } = &review.subject
        && let Some(mut neighbour) = old.as_service().cloned()
    {
        neighbour.meta.name.push('2');
        view.insert(neighbour);
    }
    if let Ok(whole @ Review { subject: Subject::Change { .. }, .. }) = whole {
        let [whole, cut] =
            [&whole, &review].map(|review| admission::validate(review, &view, &settings).body);
        assert_eq!(whole, cut, "cutting managedFields changed the reply");
    }
    let [validated, mutated] = [admission::validate, admission::mutate].map(|route| {
        let reply: Json = serde_json::from_slice(&route(&review, &view, &settings).body)
            .expect("a reply is JSON");
        assert_eq!(reply["response"]["uid"], *review.uid);
        reply["response"].clone()
    });
    assert_eq!(mutated["allowed"], true);
    assert!(validated["allowed"] == true || validated["status"]["code"] == 403);
    assert!(validated.to_string().len() < 64 << 10);
    assert_printable(validated["status"]["message"].as_str().unwrap_or_default());
    for warning in validated["warnings"].as_array().into_iter().flatten().filter_map(Json::as_str) {
        assert!(warning.len() <= 256 && !warning.contains(is_invisible), "{warning:?}");
    }
}

/// `check`, with the input's first half as `--before`.
pub fn manifests(data: &[u8]) {
    let read = |bytes: &[u8]| {
        let mut found = Manifests::default();
        if let Ok(source) = Source::new("input", bytes) {
            found.add(&source);
        }
        found
    };
    let past = Past::manifests(read(&data[..data.len() / 2]).all);
    render(&check::run(read(data), &past, &Settings::default()).expect("only a cluster can fail"));
}

/// `audit`, with each part between form feeds given to every flag.
pub fn az(data: &[u8]) {
    let sources = || {
        data.split(|byte| *byte == 0x0c)
            .take(5)
            .map(|part| Source::new("input", part))
            .collect::<Vec<_>>()
    };
    let cloud = sources().iter().flatten().find_map(|source| CloudConfig::from_source(source).ok());
    let inputs = Inputs::from_sources(std::array::from_fn(|_| sources()));
    render(&audit::run(inputs, None, cloud.as_ref(), &Settings::default()));
}

fn render(report: &Report) {
    for format in [Format::Text, Format::Github] {
        assert_printable(&format.render(report, false));
    }
    for format in [Format::Json, Format::Sarif] {
        serde_json::from_str::<Json>(&format.render(report, false)).expect("the output is JSON");
    }
    report.errors.iter().for_each(|error| assert_printable(&error.to_string()));
}

fn assert_printable(text: &str) {
    assert!(!text.contains(|c: char| c != '\n' && is_invisible(c)), "{text:?}");
}

#[test]
fn sample_inputs_pass_even_when_cut_short() {
    let targets =
        [("fixtures", review as fn(&[u8])), ("cases/manifests", manifests), ("cases/azure", az)];
    for (folder, target) in targets {
        for file in std::fs::read_dir(kit::repo("tests").join(folder)).unwrap() {
            let bytes = std::fs::read(file.unwrap().path()).unwrap();
            (0..=bytes.len()).rev().step_by(37).for_each(|length| target(&bytes[..length]));
        }
    }
}
