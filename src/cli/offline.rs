//! `iptag-guard check` and `iptag-guard audit`: their flags, output and exit codes.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::ArgGroup;

use super::logging::wants_colour;
use super::rule_args::RuleArgs;
use super::{TROUBLE, complain, print};
use crate::audit::{self, Inputs};
use crate::check::{self, Past};
use crate::cluster::snapshot::Snapshot;
use crate::input::manifest::Manifests;
use crate::report::{Format, Report};

pub const EXIT_CODES: &str =
    "Exits 0 with no denial, 1 with one, and 2 when some input could not be read.";

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Files and folders of YAML or JSON; - is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The manifests as they stand now, to judge the change from them
    #[arg(long, value_name = "PATH")]
    before: Vec<PathBuf>,
    /// The namespace of objects that name none [default: with --cluster, the kubeconfig's]
    #[arg(long, short, value_name = "NS")]
    namespace: Option<String>,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    rules: RuleArgs,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("input").required(true).multiple(true).args(["services", "public_ips", "load_balancers", "deployment_ops", "cluster"])))]
pub struct AuditArgs {
    /// Output of `kubectl get services -A -o json`, where --cluster is not used
    #[arg(long, value_name = "FILE")]
    services: Vec<PathBuf>,
    /// Output of `az network public-ip list -o json`
    #[arg(long, value_name = "FILE")]
    public_ips: Vec<PathBuf>,
    /// Output of `az network lb list -o json`
    #[arg(long, value_name = "FILE")]
    load_balancers: Vec<PathBuf>,
    /// Output of `az deployment operation group list -o json`
    #[arg(long, value_name = "FILE")]
    deployment_ops: Vec<PathBuf>,
    /// The cloud provider's name for this cluster, where the listings do not show it
    #[arg(long, value_name = "NAME")]
    cluster_name: Option<String>,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    rules: RuleArgs,
}

pub fn check(args: &CheckArgs) -> anyhow::Result<u8> {
    ensure!(args.before.is_empty() || !args.rules.cluster, "give --before or --cluster, not both");
    read_stdin_once(args.paths.iter().chain(&args.before).chain(&args.rules.cloud_config))?;
    let (settings, _) = args.rules.resolve()?;
    let mut manifests = Manifests::read(&args.paths);
    let mut namespace = args.namespace.clone();
    let past = if args.rules.cluster {
        let snapshot = Snapshot::connect().context("--cluster")?;
        namespace.get_or_insert_with(|| snapshot.namespace().into());
        Past::cluster(snapshot)?
    } else if args.before.is_empty() {
        Past::unknown()
    } else {
        let mut before = Manifests::read(&args.before);
        manifests.errors.append(&mut before.errors);
        before.default_namespace(namespace.as_deref());
        Past::manifests(before.all)
    };
    manifests.default_namespace(namespace.as_deref());
    finish(&check::run(manifests, &past, &settings)?, args.format)
}

pub fn audit(args: &AuditArgs) -> anyhow::Result<u8> {
    let files = [&args.services, &args.public_ips, &args.load_balancers, &args.deployment_ops];
    read_stdin_once(files.into_iter().flatten().chain(&args.rules.cloud_config))?;
    let (settings, cloud) = args.rules.resolve()?;
    let mut inputs =
        Inputs::read(&args.services, &args.public_ips, &args.load_balancers, &args.deployment_ops);
    if args.rules.cluster {
        inputs.add_cluster(&Snapshot::connect().context("--cluster")?.services()?.0);
    }
    finish(
        &audit::run(inputs, args.cluster_name.as_deref(), cloud.as_ref(), &settings),
        args.format,
    )
}

/// A second reader would find it empty, and pass in silence.
fn read_stdin_once<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> anyhow::Result<()> {
    ensure!(
        paths.filter(|path| *path == Path::new("-")).count() <= 1,
        "standard input (-) can be given only once"
    );
    Ok(())
}

fn finish(report: &Report, format: Format) -> anyhow::Result<u8> {
    print(format.render(report, wants_colour(&io::stdout())))?;
    for error in &report.errors {
        complain(error);
    }
    let denied = report.entries.iter().any(|entry| entry.verdict.denies());
    Ok(if report.errors.is_empty() { denied.into() } else { TROUBLE })
}
