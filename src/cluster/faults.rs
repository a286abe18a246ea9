//! Counts the existing Services that a rule finds at fault.

use std::sync::Arc;
use std::time::Duration;

use super::Cluster;
use crate::core::judge;
use crate::core::model::Service;
use crate::core::rules::RULES;
use crate::core::settings::Settings;
use crate::metrics::ClusterMetrics;

/// The shortest time between two counts.
const PAUSE: Duration = Duration::from_secs(2);

pub async fn count(cluster: Arc<Cluster>, settings: Settings, metrics: ClusterMetrics) {
    loop {
        let services: Vec<Arc<Service>> = cluster.view().services().cloned().collect();
        let mut counts = vec![0_i64; RULES.len()];
        for batch in services.chunks(64) {
            for service in batch {
                let verdicts = judge::service(Some(service), service, &cluster.view(), &settings);
                for (count, rule) in counts.iter_mut().zip(RULES) {
                    *count += i64::from(
                        verdicts.iter().any(|verdict| verdict.finding.rule.id == rule.id),
                    );
                }
            }
            // Admission requests share these threads.
            tokio::task::yield_now().await;
        }
        for (count, rule) in counts.into_iter().zip(RULES) {
            metrics.at_fault.get_or_create(&[("rule", rule.id)]).set(count);
        }
        metrics.services.set(i64::try_from(services.len()).unwrap_or(i64::MAX));
        drop(services);
        tokio::time::sleep(PAUSE).await;
        cluster.changed.notified().await;
    }
}
