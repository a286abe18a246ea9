//! The part of the HyperShift operator that looks after the shared ingress router.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::{ENV, TAGS, objects};

const SERVICES: &str = "/api/v1/namespaces/hypershift-sharedingress/services";

/// One start-up and reconcile, with the environment in the operator's Deployment.
pub fn reconcile(cluster: &Cluster) -> Result<(), String> {
    let deployment = cluster.call(
        "GET",
        "/apis/apps/v1/namespaces/hypershift/deployments/operator",
        &Value::Null,
    );
    let env = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let variable = |name: &str| {
        env.iter()
            .rfind(|entry| entry["name"] == name)
            .and_then(|entry| entry["value"].as_str())
            .unwrap_or("")
    };
    let tags = variable(ENV);
    let well_formed = |pair: &str| {
        let sides: Vec<&str> = pair.split('=').map(str::trim).collect();
        matches!(sides[..], ["FirstPartyUsage" | "RoutingPreference", value] if !value.is_empty())
    };
    if !tags.is_empty() && !tags.split(',').all(well_formed) {
        return Err("the operator exited at start-up".into());
    }
    if variable("MANAGED_SERVICE") != "ARO-HCP" {
        return Ok(());
    }
    let path = format!("{SERVICES}/router");
    let (method, path, mut router) = match cluster.try_call("GET", &path, &Value::Null) {
        Ok(router) => ("PUT", path.as_str(), router),
        Err(_) => ("POST", SERVICES, objects::service("router", None)),
    };
    router["metadata"]["namespace"] = json!("hypershift-sharedingress");
    if !tags.is_empty() {
        router["metadata"]["annotations"][TAGS] = tags.into();
    }
    cluster
        .try_call(method, path, &router)
        .map(drop)
        .map_err(|status| status["message"].as_str().unwrap_or_default().into())
}
