//! `vector-gcp validate`.

use vector_gcp_sink::Finding;

use super::{
    Exit,
    files::{ConfigPaths, Secrets, reject},
    print,
};
use crate::{
    component::Role,
    config::{Config, Invocation, unit_test::UnitTest},
    data_dir,
    topology::Topology,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: ConfigPaths,
    /// Check the text alone: no secrets, credentials, directories or network
    #[arg(long)]
    no_environment: bool,
    /// Find the credentials, but call no service
    #[arg(long)]
    skip_healthchecks: bool,
    /// Fail on warnings too
    #[arg(short, long)]
    deny_warnings: bool,
}

pub(super) async fn run(args: Args) -> Result<(), Exit> {
    let secrets = if args.no_environment { Secrets::Leave } else { Secrets::Resolve };
    let config = args.paths.files().load(secrets, Invocation::default())?;
    config.require_pipeline().map_err(reject)?;
    UnitTest::all(&config).map_err(reject)?;
    if !config.warnings.is_empty() {
        eprintln!("{}", config.warnings);
        if args.deny_warnings {
            return Err(Exit::Config.because("the config has warnings, and --deny-warnings is set"));
        }
    }
    print("ok    the config is valid");
    let is_sound = args.no_environment
        || (check_directories(&config) & check_sinks(&config, args.skip_healthchecks).await?);
    if is_sound { Ok(()) } else { Err(Exit::Config) }
}

fn check_directories(config: &Config) -> bool {
    let mut is_sound = true;
    for component in &config.components {
        let directory = match &component.role {
            Role::Source(source) => source.data_dir(),
            Role::Sink(sink) => sink.data_dir(),
            Role::Transform(_) => None,
        };
        if let Some(Err(error)) = directory.as_deref().map(data_dir::check) {
            print(format_args!("FAIL  {}: {error}", component.name()));
            is_sound = false;
        }
    }
    is_sound
}

async fn check_sinks(config: &Config, skip_healthchecks: bool) -> Result<bool, Exit> {
    let mut topology = Topology::open(config).await.map_err(|error| Exit::Config.because(error))?;
    let mut is_sound = true;
    for check in topology.health_checks.iter_mut().filter(|_| !skip_healthchecks) {
        let health = check.run().await;
        is_sound &= health.is_healthy();
        print(format_args!(
            "{}  {}, with {}",
            if health.is_healthy() { "ok  " } else { "FAIL" },
            check.name,
            health.identity
        ));
        if health.findings.is_empty() {
            print("      events choose their destinations, so none was checked");
        }
        for Finding { summary, command, .. } in health.findings {
            print(format_args!("      {summary}"));
            command
                .into_iter()
                .for_each(|command| print(format_args!("      to fix it: {command}")));
        }
    }
    Ok(is_sound)
}
