//! `iptag-guard serve`: its flags, and putting the webhook together.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tracing::{info, warn};

use super::logging::{BurstWriter, LogArgs};
use super::rule_args::RuleArgs;
use crate::certs::{Tls, development, files, managed};
use crate::cluster::{self, Cluster};
use crate::core::model::{Key, ObjectName};
use crate::metrics::Metrics;
use crate::server::{self, App, listen::Address};

const WEBHOOK_PORT: u16 = 8443;
const METRICS_PORT: u16 = 9464;
/// One thread answers more reviews than an API server can send, and each costs memory.
const MOST_THREADS: usize = 2;

#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Args {
    /// The TLS port [default: :8443, or localhost:8443 with development certificates]
    #[arg(long, env = "IPTAG_GUARD_LISTEN", value_name = "ADDR")]
    listen: Option<Address>,
    /// Plain HTTP for /healthz, /readyz and /metrics [default: :9464, or localhost:9464]
    #[arg(long, env = "IPTAG_GUARD_METRICS_LISTEN", value_name = "ADDR")]
    metrics_listen: Option<Address>,
    /// How long to keep serving, unready, after SIGTERM
    #[arg(long, env = "IPTAG_GUARD_SHUTDOWN_GRACE", default_value = "5s", value_name = "TIME", value_parser = humantime::parse_duration)]
    shutdown_grace: Duration,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "Certificates (with none given, development ones are made in certs/)"
)]
struct TlsArgs {
    /// The certificate chain, in PEM. Reloaded when it changes
    #[arg(long = "tls-cert", env = "IPTAG_GUARD_TLS_CERT", value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its key: PKCS#1, SEC1 or PKCS#8
    #[arg(long = "tls-key", env = "IPTAG_GUARD_TLS_KEY", value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Accept only clients with a certificate from this CA
    #[arg(long = "tls-client-ca", env = "IPTAG_GUARD_TLS_CLIENT_CA", value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// Manage certificates without files: keep a CA in this Secret, and publish it as caBundle
    #[arg(
        long = "tls-secret",
        env = "IPTAG_GUARD_TLS_SECRET",
        value_name = "NS/NAME",
        conflicts_with = "cert",
        requires = "service"
    )]
    secret: Option<ObjectName>,
    /// With --tls-secret: the Service through which the API server calls
    #[arg(
        long = "tls-service",
        env = "IPTAG_GUARD_TLS_SERVICE",
        value_name = "NS/NAME",
        requires = "secret"
    )]
    service: Option<ObjectName>,
    /// With --tls-secret: the name of both webhook configurations
    #[arg(
        long,
        env = "IPTAG_GUARD_WEBHOOK_CONFIGURATION",
        value_name = "NAME",
        default_value = "iptag-guard"
    )]
    webhook_configuration: String,
    /// With --tls-secret: a serving certificate's life. It is renewed half way
    #[arg(long = "tls-leaf-lifetime", env = "IPTAG_GUARD_TLS_LEAF_LIFETIME", value_name = "TIME", default_value = "30d", value_parser = period)]
    leaf_lifetime: Duration,
    /// With --tls-secret: a CA's life. It is replaced when a third is left
    #[arg(long = "tls-ca-lifetime", env = "IPTAG_GUARD_TLS_CA_LIFETIME", value_name = "TIME", default_value = "1825d", value_parser = period)]
    ca_lifetime: Duration,
    /// With --tls-secret: how long both CAs are trusted before, and after, the change of signer
    #[arg(long = "tls-ca-overlap", env = "IPTAG_GUARD_TLS_CA_OVERLAP", value_name = "TIME", default_value = "1h", value_parser = period)]
    overlap: Duration,
}

fn period(text: &str) -> Result<Duration, String> {
    let period = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let range = Duration::from_secs(1)..=Duration::from_hours(24 * 36_500);
    range
        .contains(&period)
        .then_some(period)
        .ok_or_else(|| "expected a time from 1s to 36500d".into())
}

pub fn run(args: Args) -> anyhow::Result<()> {
    args.log.start();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(serve(args));
    runtime.shutdown_background();
    BurstWriter.flush()?;
    result
}

async fn serve(
    Args { listen, metrics_listen, shutdown_grace, tls: source, rules, .. }: Args,
) -> anyhow::Result<()> {
    let (settings, _) = rules.resolve()?;
    let metrics = Arc::new(Metrics::new(rules.cluster));
    let tls = Tls::new(Arc::clone(&metrics));
    let development_ca = start_certificates(source, &tls).await?;
    let cluster = if rules.cluster {
        Cluster::watch(&cluster::connect().await.context("--cluster")?, &settings, &metrics.cluster)
    } else {
        Cluster::unseen()
    };

    let default = if development_ca.is_some() { Address::loopback } else { Address::everywhere };
    let webhook =
        listen.unwrap_or(default(WEBHOOK_PORT)).bind().context("--listen: cannot listen")?;
    let probes = metrics_listen
        .unwrap_or(default(METRICS_PORT))
        .bind()
        .context("--metrics-listen: cannot listen")?;
    let mode = if settings.warn_only { "warn" } else { "enforce" };
    let version = env!("CARGO_PKG_VERSION");
    info!(
        webhook = addresses(&webhook)?,
        metrics = addresses(&probes)?,
        mode,
        in_place = settings.in_place,
        cluster = rules.cluster,
        version,
        "listening"
    );
    if let Some(ca) = development_ca {
        warn!(
            "using development certificates, which only a client that is given certs/dev-ca.crt will trust"
        );
        super::print(curl_example(&ca, webhook[0].local_addr()?))?;
    }
    server::run(App::new(settings, cluster, tls, metrics), webhook, probes, shutdown_grace).await
}

/// Returns the path of the development CA, if that is what is used.
async fn start_certificates(args: TlsArgs, tls: &Arc<Tls>) -> anyhow::Result<Option<PathBuf>> {
    let TlsArgs {
        cert,
        key,
        client_ca,
        secret,
        service,
        webhook_configuration: configuration,
        leaf_lifetime,
        ca_lifetime,
        overlap,
    } = args;
    if let Some(path) = client_ca {
        files::require_client_ca(tls, path)?;
    }
    if let Some((cert, key)) = cert.zip(key) {
        files::serve_pair(tls, cert, key)?;
    } else if let Some((secret, service)) = secret.zip(service) {
        anyhow::ensure!(
            ca_lifetime >= overlap * 6,
            "--tls-ca-lifetime must be at least six times --tls-ca-overlap, or a CA could expire while in use"
        );
        let options = managed::Options {
            secret,
            service,
            configuration,
            leaf_lifetime,
            ca_lifetime,
            overlap,
        };
        tokio::spawn(managed::run(
            cluster::connect().await.context("--tls-secret")?,
            options,
            Arc::clone(tls),
        ));
    } else {
        let (identity, ca) = development::load()?;
        tls.serve(identity);
        return Ok(Some(ca));
    }
    Ok(None)
}

fn addresses(listeners: &[TcpListener]) -> io::Result<String> {
    let all: io::Result<Vec<String>> =
        listeners.iter().map(|listener| Ok(listener.local_addr()?.to_string())).collect();
    Ok(all?.join(" "))
}

fn curl_example(ca: &Path, address: SocketAddr) -> String {
    let review = serde_json::json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "kind": {"kind": "Service"}, "operation": "CREATE", "object": {
            "metadata": {"name": "edge", "annotations": {Key::Tags.name(): "FirstPartyUsage:/NonProd"}},
            "spec": {"type": "LoadBalancer"}}}});
    let is_localhost = address.ip().is_unspecified() || address.ip() == Ipv4Addr::LOCALHOST;
    // The certificate names only localhost.
    let detour = if is_localhost { String::new() } else { format!(" --connect-to '::{address}'") };
    let ca = crate::core::text::shell(&ca.to_string_lossy());
    format!(
        "\nTry it:\n\ncurl -sS --cacert {ca}{detour} https://localhost:{}/validate -d '{review}'\n\n",
        address.port()
    )
}
