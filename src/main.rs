//! The `vector-gcp` program: runs Vector's pipelines and delivers to Pub/Sub and Cloud Tasks.
//!
//! [`cli`] reads the command line, [`config`] turns files into checked components, and
//! [`topology`] connects and runs them. The components are in [`sources`], [`transforms`] and
//! [`sinks`], and [`component`] is what they implement.

mod cli;
mod component;
mod config;
mod data_dir;
mod server;
mod sinks;
mod sources;
mod telemetry;
mod topology;
mod transforms;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
