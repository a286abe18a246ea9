//! The command line.

mod logging;
mod offline;
mod rule_args;
mod serve;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::catalog;
use crate::core::rules::Rule;
use crate::core::text;

/// The exit code for "could not do the job", as for a usage error.
const TROUBLE: u8 = 2;

/// Guards the IP tags of Azure public IPs on Kubernetes, so that no address is lost by surprise
#[derive(Parser)]
#[command(name = "iptag-guard", version, args_override_self = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook: POST /validate and POST /mutate, over TLS
    Serve(Box<serve::Args>),
    /// Judge manifests by the webhook's rules
    #[command(after_help = offline::EXIT_CODES)]
    Check(offline::CheckArgs),
    /// Compare what Kubernetes and ARM declare with what Azure holds
    #[command(after_help = offline::EXIT_CODES)]
    Audit(offline::AuditArgs),
    /// Say what a rule means and how to fix it, or list the rules
    Explain {
        /// A rule's id, such as ip-recreate
        #[arg(value_parser = catalog::find)]
        rule: Option<&'static Rule>,
        /// Print the docs' rule page
        #[arg(long, hide = true, conflicts_with = "rule")]
        markdown: bool,
        #[command(flatten)]
        rules: rule_args::RuleArgs,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the `iptag-guard` command with this process's arguments.
#[must_use]
pub fn run() -> ExitCode {
    let result =
        match Cli::parse().command {
            Command::Serve(args) => serve::run(*args).map(|()| 0),
            Command::Check(args) => offline::check(&args),
            Command::Audit(args) => offline::audit(&args),
            Command::Explain { markdown: true, .. } => print(catalog::markdown()).map(|()| 0),
            Command::Explain { rule, rules, .. } => rules.resolve().and_then(|(settings, _)| {
                print(rule.map_or_else(
                    || catalog::list(&settings),
                    |rule| catalog::explain(rule, &settings),
                ))
                .map(|()| 0)
            }),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "iptag-guard", &mut script);
                print(script).map(|()| 0)
            }
        };
    ExitCode::from(result.unwrap_or_else(|error| {
        complain(&text::visible(&format!("{error:#}"), 2000));
        TROUBLE
    }))
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(output.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::anyhow!("cannot write the output: {error}"))
        }
        _ => Ok(()),
    }
}

fn complain(cause: &dyn std::fmt::Display) {
    _ = writeln!(io::stderr(), "error: {cause}");
}
