//! What `check` reads and finds.

use kit::objects::{expand, operator, service};
use kit::{ENV, NON_PROD, REFUSED_PAIR, ROUTING, TAGS, assert_has};
use serde_json::{Value, json};

use crate::{Folder, case, text};

#[test]
fn the_sample_manifests() {
    let folder = Folder::new();
    let report = folder.finds("check helm-output.yaml", 1, &["malformed-pair edge"]);
    assert_eq!((&report["checked"], &report["findings"][0]["line"]), (&1.into(), &20.into()));
    folder.finds("check list.yaml", 1, &["incompatible-tags bad"]);
    let found =
        &folder.finds("check installer-job.yaml", 1, &["malformed-pair install"])["findings"][0];
    assert_eq!((&found["line"], text(&found["kind"])), (&19.into(), "Job"));
    assert_eq!(folder.finds("check after.yaml", 0, &[]), json!({"checked": 1, "findings": []}));
    folder.finds("check after.yaml --before before.yaml", 1, &["ip-recreate edge"]);
    folder.finds("check after.yaml --before before.yaml --in-place-mutation", 0, &[]);
}

#[test]
fn folders_standard_input_and_streams() {
    let bad = |name| service(name, Some(REFUSED_PAIR));
    let mut bare = bad("typed");
    bare.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    let mut knative = bad("knative");
    knative["apiVersion"] = "serving.knative.dev/v1".into();
    let folder = Folder::new()
        .with("repo/a/stream.JSON", format!("{}\n{knative}{}", bad("one"), bad("two")))
        .with_json(
            "repo/b.json",
            &json!({"apiVersion": "v1", "kind": "ServiceList", "items": [bare]}),
        )
        .with(
            "repo/c.yml",
            format!("{}\n---\n# nothing\n---\n{}", bad("three"), json!([bad("four")])),
        )
        .with("repo/values.yaml", "service:\n  type: LoadBalancer\n")
        .with("repo/README.md", "{{ not a manifest");
    let expected =
        ["one", "two", "typed", "three", "four"].map(|name| format!("incompatible-tags {name}"));
    assert_eq!(
        folder.finds("check repo repo/b.json", 1, &expected.each_ref().map(String::as_str))["checked"],
        5
    );
    assert_has(&folder.pipe(case("manifests/list.yaml"), "check -").stdout, "--> <stdin>:21:55");
    assert_has(&folder.pipe("", "check -").ok(), "Checked 0 objects");
}

#[test]
fn anchors_merge_keys_and_repeated_keys() {
    let yaml = format!(
        "apiVersion: v1\nkind: List\nshared: &shared\n  {TAGS}: oops\nitems:\n\
         - &base {{apiVersion: v1, kind: Service, spec: {{type: LoadBalancer}}, metadata: {{name: alias, annotations: *shared}}}}\n\
         - {{<<: *base, metadata: {{name: own-wins, annotations: {{{TAGS}: {ROUTING}, <<: *shared}}}}}}\n\
         - {{<<: *base, metadata: {{name: first-wins, annotations: {{<<: [*shared, {{{TAGS}: {ROUTING}}}]}}}}}}\n\
         - {{<<: *base, metadata: {{name: last-wins, annotations: {{{TAGS}: oops, {TAGS}: {ROUTING}}}}}}}\n"
    );
    let report = Folder::new().with("a.yaml", yaml).finds(
        "check a.yaml",
        1,
        &["malformed-pair alias", "malformed-pair first-wins"],
    );
    assert_eq!(report["findings"][1]["line"], 4);
}

#[test]
fn a_finding_points_into_the_container_that_has_it() {
    let mut deployment = operator(Some(ROUTING));
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
    containers.push(json!({"name": "second", "env": [{"name": "PORT", "value": 80}, {"name": ENV, "value": "oops"}]}));
    let folder = Folder::new().with_json("d.json", &deployment);
    let report =
        folder.finds("check d.json", 1, &["malformed-pair operator", "no-effect operator"]);
    assert_eq!(
        report["findings"][0]["line"],
        format!("{deployment:#}").lines().position(|line| line.contains("oops")).unwrap() + 1
    );
}

fn installer(name: &str, command: &Value) -> Value {
    let pod = json!({"containers": [{"name": "install", "command": command}]});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}})
}

#[test]
fn every_way_to_write_the_installers_argument() {
    const FLAG: &str = "--additional-operator-env-vars";
    let script =
        |line: String| json!(["sh", "-c", format!("set -e\nhypershift install \\\n  {line}\n")]);
    for (command, rule) in [
        (json!(["hypershift", "install", FLAG, format!("{ENV}={ROUTING}")]), None),
        (
            json!(["hypershift", "install", format!("{FLAG}={ENV}={REFUSED_PAIR}")]),
            Some("incompatible-tags"),
        ),
        (json!(["hypershift", "install", FLAG, format!("A=1,{ENV}={ROUTING},B_C=2")]), None),
        (
            json!(["hypershift", "install", FLAG, format!("A=1,{ENV}=NetworkDomain=/Edge")]),
            Some("operator-rejects"),
        ),
        (json!(["hypershift", "install", FLAG, format!("{ENV}=$(TAGS)")]), Some("unverified")),
        (script(format!("{FLAG} \\\n \"{ENV}=oops\"")), Some("malformed-pair")),
        (script(format!("{FLAG} {ENV}={ROUTING}; echo done")), None),
        (script(format!("{FLAG} {ENV}={ROUTING}&&echo done")), None),
        (script(format!("{FLAG} {ENV}=\"${{TAGS}}\"")), Some("unverified")),
        (script(format!("{FLAG} '{ENV}=FirstPartyUsage=${{TEAM}}'")), Some("invalid-value")),
        (script(format!("--wait # {FLAG} {ENV}=oops")), None),
        (script(format!("--managed-service ROSA {FLAG} {ENV}={ROUTING}")), Some("no-effect")),
        (script(format!("{FLAG} SHARED_INGRESS_AZURE_PIP_TAGS={ROUTING}")), Some("misspelled-key")),
    ] {
        let report = Folder::new()
            .with_json("job.json", &installer("install", &command))
            .run("check job.json --format json")
            .json();
        let rules: Vec<&str> = crate::findings(&report).map(|found| text(&found["rule"])).collect();
        assert_eq!(rules, Vec::from_iter(rule), "{command}");
    }
}

#[test]
fn a_renamed_installer_is_compared_with_the_earlier_one() {
    let job = |name, tags| {
        installer(
            name,
            &json!([
                "hypershift",
                "install",
                format!("--additional-operator-env-vars={ENV}={tags}")
            ]),
        )
    };
    let router = expand(
        &json!({"tags": NON_PROD, "metadata": {"name": "router", "namespace": "hypershift-sharedingress"}}),
    );
    let folder = Folder::new()
        .with_json("v1.json", &job("v1", NON_PROD))
        .with_json("v2.json", &job("v2", ROUTING))
        .with_json("router.json", &router);
    folder.finds("check v2.json --before v1.json", 0, &["unverified v2"]);
    folder.finds("check v2.json --before v1.json --before router.json", 1, &["ip-recreate v2"]);
}

#[test]
fn before_pairs_objects_by_name_namespace_and_path() {
    let (before, after) = (case("manifests/before.yaml"), case("manifests/after.yaml"));
    let folder = Folder::new()
        .with("old/dev/s.yaml", &after)
        .with("old/prod/s.yaml", &before)
        .with("new/dev/s.yaml", &after)
        .with("new/prod/s.yaml", &before)
        .with("bare.yaml", after.replace("  namespace: shop\n", ""))
        .with("elsewhere.yaml", after.replace("shop", "other"))
        .with("dry-run.yaml", before + "status:\n  loadBalancer: {}\n");
    folder.finds("check new --before old", 0, &[]);
    folder.finds("check bare.yaml --before before.yaml", 1, &["ip-recreate edge"]);
    folder.finds("check bare.yaml --before before.yaml -n other", 0, &[]);
    folder.finds("check elsewhere.yaml --before before.yaml", 0, &[]);
    folder.finds("check after.yaml --before dry-run.yaml", 1, &["ip-recreate edge"]);
}
