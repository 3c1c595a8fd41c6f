//! The built-in emulator, behind `--emulate` and by itself.

use rustix::process::Signal;
use serde_json::Value;

use super::{STDIN, execute, offline_pubsub, pipe};
use crate::support::{Scratch, repository};

#[tokio::test]
async fn the_quick_start_prints_its_messages_and_ends() {
    let config = repository("config-examples/quickstart.toml");
    let ended = execute(&Scratch::new(""), &["--emulate", "-c", config.to_str().unwrap()]).await;
    let lines = ended.assert(0, &[]).stdout.lines();
    let topics: Vec<_> =
        lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["topic"].take()).collect();
    assert_eq!(topics, ["projects/my-project/topics/requests"; 10]);
}

#[tokio::test]
async fn a_trial_needs_no_credentials_and_leaves_the_data_directory_alone() {
    let options =
        "credentials_path = 'absent.json'\nbuffer = { type = 'disk', max_size = 2000000 }";
    let scratch = Scratch::new(&format!("{STDIN}{}", offline_pubsub(options)));
    let ended = pipe(&scratch, &["--emulate", "-c", "pipeline.toml"], "hello\n").await;
    ended.assert(0, &[]).shows(&["projects/demo/topics/logs", "hello"]);
    assert_eq!(scratch.path(".").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn the_emulator_prints_what_another_process_sends() {
    let scratch = Scratch::new("");
    let mut emulator = scratch.spawn(&["emulator", "--no-topics", "--address=127.0.0.1:0"]);
    let log = emulator.logs("\"`").await;
    let address = log.split('"').nth(1).unwrap();
    let sink = offline_pubsub("")
        .replace("endpoint = 'http://127.0.0.1:1'", &format!("emulator_endpoint = '{address}'"));
    scratch.configure(&format!("{STDIN}{sink}"));
    scratch.run("hello\n").await.assert(0, &[]);
    emulator.stop(Signal::TERM).await.assert(0, &[]).shows(&["hello"]);
}

#[tokio::test]
async fn the_emulator_says_when_its_address_is_taken() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    execute(&Scratch::new(""), &["emulator", "-a", &address]).await.assert(78, &[&address]);
}
