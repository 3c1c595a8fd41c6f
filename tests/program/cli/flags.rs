//! Vector's run flags, their environment twins, and exit statuses.

use rustix::process::Signal;
use tokio::net::TcpListener;

use super::{STDIN, examine, execute, offline_pubsub, prefixing};
use crate::support::{PROGRAM, Process, Scratch, within_patience};

#[tokio::test]
async fn boolean_twins_take_words_and_digits() {
    let scratch = Scratch::new(&prefixing("${STAGE:-on}"));
    let twins = [
        "VECTOR_DANGEROUSLY_ALLOW_ENV_VAR_INTERPOLATION",
        "VECTOR_WATCH_CONFIG",
        "VECTOR_REQUIRE_HEALTHY",
        "VECTOR_NO_GRACEFUL_SHUTDOWN_LIMIT",
        "VECTOR_ALLOW_EMPTY_CONFIG",
        "VECTOR_RAISE_FD_LIMIT",
        "VECTOR_OPENSSL_NO_PROBE",
    ];
    for (value, is_on) in [("true", true), ("1", true), ("false", false), ("0", false)] {
        let mut command = scratch.command(PROGRAM, &[]);
        command.env("VECTOR_CONFIG", "pipeline.toml").envs(twins.map(|twin| (twin, value)));
        let mut process = Process::spawn(&mut command);
        process.feed("!\n").await;
        assert_eq!(process.finish().await.assert(0, &[]).stdout == "on!\n", is_on, "{value}");
    }
}

#[tokio::test]
async fn flags_that_have_no_effect_here_say_so() {
    let flags = [
        "--watch-config-method=recommended",
        "--chunk-size-events=10",
        "--internal-logs-source-rate-limit=5",
        "--openssl-no-probe",
        "--allocation-tracing",
    ];
    let ended = examine(&[&flags[..], &["-c"]].concat(), &prefixing("")).await;
    for flag in flags {
        ended.assert(0, &[&format!("{} has no effect", flag.split('=').next().unwrap())]);
    }
}

#[tokio::test]
async fn a_bad_or_misplaced_flag_exits_with_2() {
    let scratch = Scratch::new(&prefixing(""));
    execute(&scratch, &["--threads", "0"]).await.assert(2, &["--threads"]);
    let misplaced = execute(&scratch, &["-c", "pipeline.toml", "validate"]).await;
    misplaced.assert(2, &["'--config' has no effect before 'validate'"]);
    execute(&scratch, &["--color=never", "validate", "pipeline.toml"]).await.assert(0, &[]);
}

#[tokio::test]
async fn logs_can_be_json_or_silenced() {
    let config = format!("expire_metrics_secs = 1\n{}", prefixing(""));
    let json = examine(&["--log-format=json", "-c"], &config).await;
    let line: serde_json::Value = serde_json::from_str(&json.assert(0, &[]).stderr).unwrap();
    assert_eq!(line["level"], "WARN");
    assert_eq!(examine(&["-qq", "-c"], &config).await.assert(0, &[]).stderr, "");
}

#[tokio::test]
async fn a_failed_health_check_stops_the_start_only_if_health_is_required() {
    let config = format!("{STDIN}{}", offline_pubsub("skip_authentication = true"));
    examine(&["-r", "true", "-c"], &config).await.assert(78, &["`require_healthy` is set"]);
    examine(&["-c"], &config).await.assert(0, &[]);
}

#[tokio::test]
async fn a_signal_ends_a_start_that_is_waiting_for_a_health_check() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sink = offline_pubsub("skip_authentication = true\nhealthcheck.timeout = 3600")
        .replace("127.0.0.1:1", &silent.local_addr().unwrap().to_string());
    let scratch = Scratch::new(&format!("{STDIN}{sink}"));
    let process = scratch.spawn(&["-r", "true", "-c", "pipeline.toml"]);
    let _connection = within_patience("the check", silent.accept()).await.unwrap();
    process.stop(Signal::INT).await.assert(0, &[]);
}
