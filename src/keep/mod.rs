//! Makes a Service's managed addresses the user's own. It is the only code that writes to Azure.

mod plan;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::azure::{Arm, Scope};
use crate::cluster::reader::Reader;
use crate::cluster::services::annotate;
use crate::core::model::ObjectName;
use crate::core::provider::World;
use crate::core::settings::Settings;
use crate::core::view::View;
use plan::Plan;

pub struct Keep<'a> {
    pub id: &'a ObjectName,
    pub settings: &'a Settings,
    pub reader: &'a Reader,
    pub arm: Arm,
    pub scope: Scope,
    /// How long the cloud provider may go on taking a public IP for its own.
    pub provider_cache: Duration,
}

impl Keep<'_> {
    /// Each step is worked out from the state that it finds, so a second run resumes the first.
    pub fn run(
        mut self,
        apply: bool,
        mut say: impl FnMut(&str) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let plan = self.plan()?;
        say(&plan.describe(self.provider_cache))?;
        if plan.is_done() {
            return Ok(());
        } else if !apply {
            return say("\nNothing was changed. To do it, run this again with --apply.\n");
        }
        // A pin that would be refused should stop it before anything has changed.
        self.pin(&plan, true).context("nothing was changed")?;
        for ip in plan.claimed() {
            self.reader.runtime.block_on(self.arm.disown(ip)).context("run this again to go on")?;
            say(&format!(
                "\nRemoved the ownership tags of {}.",
                crate::core::text::name(&ip.id.name)
            ))?;
        }
        if plan.has_other_tags {
            let time = humantime::format_duration(self.provider_cache);
            say(&format!(
                "\nWaiting {time}: a sync that still takes the public IP for its own would delete it for its tags."
            ))?;
            std::thread::sleep(self.provider_cache);
        }
        let plan = self.plan().context("run this again to go on")?;
        ensure!(
            plan.claimed().next().is_none(),
            "Azure still shows the ownership tags; run this again to go on"
        );
        self.pin(&plan, false).context("the address is yours already; run this again to pin it")?;
        say("\nDone.\n")
    }

    fn plan(&mut self) -> anyhow::Result<Plan> {
        let (services, _) = self.reader.services()?;
        let read = self.arm.all_public_ips(&self.scope, services.get(self.id).into_iter());
        let listing = self.reader.runtime.block_on(read)?;
        let view = View { services, public_ips: Some(Arc::new(listing.into())), ..View::default() };
        Plan::new(self.id, World::new(&view, self.settings))
    }

    fn pin(&self, plan: &Plan, dry_run: bool) -> anyhow::Result<()> {
        for (service, edits) in &plan.pins {
            let edits: Vec<(&str, &str)> =
                edits.iter().map(|(key, value)| (key.name(), value.as_str())).collect();
            let patch = annotate(&self.reader.client, service, &edits, dry_run);
            self.reader
                .runtime
                .block_on(patch)
                .with_context(|| format!("cannot pin Service {}", service.id()))?;
        }
        Ok(())
    }
}
