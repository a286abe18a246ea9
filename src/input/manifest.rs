//! Picks the Services and workloads out of manifests and `kubectl get` output.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Fault, InputError, Node, Place, Source, Span, Value, documents, files, installer};
use crate::core::finding::Field;
use crate::core::model::{Container, Deployment, ENV, Key, Meta, Object, Service};

pub struct Manifest {
    /// As the file has it. A workload that is no Deployment is an empty one in `object`.
    pub kind: &'static str,
    pub object: Object,
    /// The operator's container, as a `hypershift install` in this workload would make it.
    pub installs: Option<(Container, Place)>,
    /// Where its name is.
    pub place: Place,
    fields: Vec<(Field, Place)>,
}

impl Manifest {
    pub fn place_of(&self, field: &Field) -> &Place {
        self.fields.iter().find(|(other, _)| other == field).map_or(&self.place, |(_, place)| place)
    }
}

#[derive(Default)]
pub struct Manifests {
    pub all: Vec<Manifest>,
    /// Objects of other kinds.
    pub passed_over: usize,
    pub lists: usize,
    pub files: usize,
    pub errors: Vec<InputError>,
}

impl Manifests {
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut found = Self::default();
        let mut seen = HashSet::new();
        for path in paths.iter().flat_map(|path| files::under(path)) {
            if path.as_ref().is_ok_and(|path| !seen.insert(path.clone())) {
                continue;
            }
            match path.and_then(|path| Source::read(&path)) {
                Ok(source) => found.add(&source),
                Err(error) => found.errors.push(error),
            }
        }
        found
    }

    /// Gives a namespace to the objects that name none, as `kubectl -n` does.
    pub fn default_namespace(&mut self, namespace: Option<&str>) {
        for meta in self
            .all
            .iter_mut()
            .map(|manifest| manifest.object.meta_mut())
            .filter(|meta| meta.namespace.is_empty())
        {
            meta.namespace.push_str(namespace.unwrap_or_default());
        }
    }

    pub fn add(&mut self, source: &Source) {
        match documents(&source.text) {
            Ok(documents) => {
                self.files += 1;
                for document in &documents {
                    self.add_document(source, document);
                }
            }
            Err(fault) => self.errors.push(source.error(fault)),
        }
    }

    fn add_document(&mut self, source: &Source, document: &Node<'_>) {
        let first = document.items().first().unwrap_or(document);
        let first = ["value", "data"]
            .iter()
            .find_map(|key| first.get(key)?.items().first())
            .unwrap_or(first);
        if first
            .text_at(&["id"])
            .is_some_and(|id| id.to_ascii_lowercase().starts_with("/subscriptions/"))
        {
            self.errors.push(source.error(
                document.fault("this is az output, where Kubernetes manifests were expected"),
            ));
        } else if document.is_map() || document.is_list() {
            self.add_node(source, document, None);
        } else {
            self.errors.push(source.error(document.fault(
                "this is plain text, not a manifest; with kubectl, use -o yaml or -o json",
            )));
        }
    }

    /// `implied` is the kind and version that a typed list gives its items.
    fn add_node(&mut self, source: &Source, node: &Node<'_>, implied: Option<(&str, &str)>) {
        let kind = node.text_at(&["kind"]).or(implied.map(|(kind, _)| kind));
        let version = node.text_at(&["apiVersion"]).or(implied.map(|(_, version)| version));
        let list_of = kind.and_then(|kind| {
            let (item, ending) = kind.split_at_checked(kind.len().checked_sub(4)?)?;
            ending.eq_ignore_ascii_case("List").then_some(item)
        });
        if let Some(items) =
            if node.is_list() { Some(node) } else { list_of.and(node.get("items")) }
        {
            self.lists += 1;
            let implied = list_of.filter(|kind| !kind.is_empty()).zip(version);
            if list_of == Some("") && !items.is_list() {
                self.errors.push(source.error(items.fault("items is not a list")));
            }
            items.items().iter().for_each(|item| self.add_node(source, item, implied));
            return;
        }
        match read_object(source, node, kind, version) {
            Ok(Some(manifest)) => self.all.push(manifest),
            Ok(None) => self.passed_over += usize::from(kind.is_some()),
            Err(fault) => self.errors.push(source.error(fault)),
        }
    }
}

/// Each kind that holds a pod, its API groups, and the path to the pod's spec.
const WORKLOADS: [(&str, &[&str], &[&str]); 10] = {
    const TEMPLATE: &[&str] = &["spec", "template", "spec"];
    [
        ("Deployment", &["apps", "extensions"], TEMPLATE),
        ("StatefulSet", &["apps"], TEMPLATE),
        ("DaemonSet", &["apps"], TEMPLATE),
        ("ReplicaSet", &["apps"], TEMPLATE),
        ("Job", &["batch"], TEMPLATE),
        ("CronJob", &["batch"], &["spec", "jobTemplate", "spec", "template", "spec"]),
        ("Pod", &[""], &["spec"]),
        ("PodTemplate", &[""], &["template", "spec"]),
        ("ReplicationController", &[""], TEMPLATE),
        ("DeploymentConfig", &["apps.openshift.io"], TEMPLATE),
    ]
};

fn read_object(
    source: &Source,
    node: &Node<'_>,
    kind: Option<&str>,
    version: Option<&str>,
) -> Result<Option<Manifest>, Fault> {
    let annotations = node.at(&["metadata", "annotations"]);
    let (Some(kind), Some(version)) = (kind, version) else {
        // Helm's values, its "Pulled:" lines and a CI file are no manifests, and need no kind.
        let is_ours = matches!(kind, Some("Service" | "Deployment"))
            || annotations.is_some_and(|all| all.field(Key::Tags.name()).is_some());
        let missing = if kind.is_none() { "kind" } else { "apiVersion" };
        return if is_ours && node.get("metadata").is_some() {
            Err(node.fault(format!("this object has no {missing}")))
        } else {
            Ok(None)
        };
    };
    if kind.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-') {
        return Err(node
            .get("kind")
            .unwrap_or(node)
            .fault("a kind has only ASCII letters and digits"));
    }
    let group = version.rsplit_once('/').map_or("", |(group, _)| group);
    let workload = WORKLOADS
        .iter()
        .find(|(known, groups, _)| known.eq_ignore_ascii_case(kind) && groups.contains(&group));
    let (kind, mut object) = match workload {
        None if kind.eq_ignore_ascii_case("Service") && group.is_empty() => {
            ("Service", Service::deserialize(node)?.into())
        }
        None => return Ok(None),
        Some(("Deployment", ..)) => ("Deployment", Deployment::deserialize(node)?.into()),
        Some((kind, ..)) => {
            let meta = node.get("metadata").map(Meta::deserialize).transpose()?.unwrap_or_default();
            (*kind, Object::Deployment(Deployment { meta, containers: Vec::new() }))
        }
    };
    let name = node.at(&["metadata", "name"]).or_else(|| node.at(&["metadata", "generateName"]));
    let name = name.ok_or_else(|| node.fault(format!("this {kind} has no metadata.name")))?;
    object.meta_mut().name = name.text().unwrap_or_default().into();
    let pod = workload.and_then(|(.., path)| node.at(path));
    let fields = match &object {
        Object::Service(service) => annotation_spans(service, annotations),
        Object::Deployment(deployment) => env_spans(deployment, pod),
    };
    Ok(Some(Manifest {
        kind,
        installs: pod
            .and_then(|pod| installer::find(&source.text, pod))
            .map(|(container, span)| (container, source.place(span))),
        place: source.place(name.span),
        fields: fields.into_iter().map(|(field, span)| (field, source.place(span))).collect(),
        object,
    }))
}

fn annotation_spans(service: &Service, annotations: Option<&Node<'_>>) -> Vec<(Field, Span)> {
    let entries = annotations.map(Node::entries).unwrap_or_default().iter();
    entries
        .filter_map(|entry| match &*entry.key {
            key if key == Key::Tags.name() => Some((
                Field::TAGS,
                if matches!(entry.node.value, Value::Null) {
                    entry.key_span
                } else {
                    entry.node.span
                },
            )),
            key if service.meta.annotations.near_misses.iter().any(|miss| miss == key) => {
                Some((Field::Annotation(key.to_owned().into()), entry.key_span))
            }
            _ => None,
        })
        .collect()
}

fn env_spans(deployment: &Deployment, pod: Option<&Node<'_>>) -> Vec<(Field, Span)> {
    let nodes = pod.and_then(|pod| pod.get("containers")).map(Node::items).unwrap_or_default();
    let mut spans = Vec::new();
    for (container, node) in deployment.containers.iter().zip(nodes) {
        // Backwards, since the last variable of a name is the one in force.
        for variable in node.get("env").map(Node::items).unwrap_or_default().iter().rev() {
            let Some((name, text)) =
                variable.get("name").and_then(|name| Some((name, name.text()?)))
            else {
                continue;
            };
            let field = || Field::Env { container: container.name.clone(), name: text.into() };
            if text == ENV {
                spans.push((field(), variable.get("value").unwrap_or(name).span));
            } else if container.near_misses.iter().any(|miss| miss == text) {
                spans.push((field(), name.span));
            }
        }
    }
    spans
}
