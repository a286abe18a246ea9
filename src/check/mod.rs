//! Judges manifests as the webhook would judge applying them.

mod past;

pub use past::Past;

use crate::core::finding::Field;
use crate::core::judge::judge;
use crate::core::model::{Container, Deployment, Meta, Object};
use crate::core::settings::Settings;
use crate::core::text::counted;
use crate::input::manifest::{Manifest, Manifests};
use crate::report::{Entry, Report};

pub fn run(manifests: Manifests, past: &Past, settings: &Settings) -> anyhow::Result<Report> {
    let mut entries = Vec::new();
    let mut updates = 0;
    for manifest in &manifests.all {
        let (old, new) = past.change(manifest, settings)?;
        updates += usize::from(old.is_some());
        for verdict in judge(old.as_ref(), &new, past.view(), settings) {
            let place = manifest.place_of(verdict.finding.field.as_ref().unwrap_or(&Field::TAGS));
            entries.push(Entry::of_object(
                verdict,
                manifest.kind,
                manifest.object.meta(),
                Some(place),
            ));
        }
        if let Some((container, place)) = &manifest.installs {
            let old = past.operator(manifest, settings)?;
            let verdicts = judge(
                old.as_ref(),
                &installed_by(manifest, container, settings),
                past.view(),
                settings,
            );
            entries.extend(verdicts.into_iter().map(|verdict| {
                Entry::of_object(verdict, manifest.kind, manifest.object.meta(), Some(place))
            }));
        }
    }
    let mut details = Vec::new();
    if let Some(against) = past.name() {
        details.push(format!("{updates} matched {against}"));
    }
    if manifests.passed_over > 0 {
        details.push(format!("{} of other kinds passed over", manifests.passed_over));
    }
    let details =
        if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    let scope = format!(" in {}{details}", counted(manifests.files, "file"));
    Ok(Report {
        checked: manifests.all.len(),
        scope,
        entries,
        errors: manifests.errors,
        ..Report::default()
    })
}

/// The operator's Deployment that a `hypershift install` in `workload` would apply.
fn installed_by(workload: &Manifest, container: &Container, settings: &Settings) -> Object {
    let id = settings.operator.clone();
    let meta = Meta { name: id.name, namespace: id.namespace, ..workload.object.meta().clone() };
    Deployment { meta, containers: vec![container.clone()] }.into()
}
