//! A model of Azure, its cloud provider and the HyperShift operator, from their documented and
//! published behaviour. It has never been compared with the real Azure.

mod azure;
mod operator;

use serde_json::{Value, json};

pub use azure::{Azure, PublicIp};
pub use operator::reconcile as reconcile_operator;

use crate::cluster::Cluster;
use crate::objects;

impl Azure {
    /// One pass of the cloud provider over a real cluster. Returns what Azure refused.
    pub fn sync_cluster(&mut self, cluster: &Cluster) -> Vec<String> {
        let all = cluster.call("GET", "/api/v1/services", &Value::Null);
        let mut refusals = Vec::new();
        for service in all["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|service| service["spec"]["type"] == "LoadBalancer")
        {
            let [namespace, name] = ["namespace", "name"]
                .map(|key| service["metadata"][key].as_str().unwrap_or_default());
            match self.sync(service) {
                Ok(addresses) => {
                    let path = format!("/api/v1/namespaces/{namespace}/services/{name}/status");
                    cluster.call("PATCH", &path, &json!({"status": objects::status(addresses)}));
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        refusals
    }
}
