//! The `exec` secret backend, with shell scripts as its commands.

use std::fs;

use tempfile::TempDir;
use vector_gcp_config::Loader;

/// A config that names the keys `a` and `b` of a backend which runs `script` in the directory.
fn asking(script: &str, more: &str) -> (TempDir, Loader) {
    let dir = TempDir::new().unwrap();
    let [config, file] = ["a.toml", "script"].map(|name| dir.path().join(name));
    fs::write(&file, format!("cd \"$(dirname \"$0\")\"\n{script}")).unwrap();
    let backend = format!("[secret.e]\ntype = 'exec'\ncommand = ['/bin/sh', {file:?}]\n{more}");
    fs::write(&config, format!("x = 'SECRET[e.b]-SECRET[e.a]'\ny = 'SECRET[e.a]'\n{backend}"))
        .unwrap();
    let files = vec![(config, None)];
    (dir, Loader { files, resolve_secrets: true, ..Loader::default() })
}

#[test]
fn the_command_is_asked_once_for_every_key_and_not_by_a_watcher() {
    let script = r#"cat >> asked; echo '{"a":{"value":"1","error":null},"b":{"value":"2"}}'"#;
    let newer = "protocol = { version = 'v1_1', backend_type = 't', backend_config.n = 1 }";
    for (protocol, query) in [
        ("", r#"{"secrets":["a","b"],"version":"1.0"}"#),
        (newer, r#"{"config":{"n":1},"secrets":["a","b"],"type":"t","version":"1.1"}"#),
    ] {
        let (dir, loader) = asking(script, protocol);
        assert_eq!(loader.paths().len(), 1);
        assert_eq!(loader.load().unwrap().at("x").as_str(), Some("2-1"));
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&fs::read_to_string(dir.path().join("asked")).unwrap()), json(query));
    }
}

#[test]
fn a_command_that_fails_is_never_quoted() {
    for (script, timeout, cause) in [
        ("echo hunter2; echo hunter2 >&2; exit 3", 60, "exit status: 3"),
        (r#"echo '{"a":"hunter2"}'"#, 60, "must print JSON"),
        (r#"echo '{"b":{"value":"hunter2","error":"hunter2"}}'"#, 60, "gave an `error`"),
        (r#"echo '{"a":{"value":"hunter2"},"b":{"value":""}}'"#, 60, "no value"),
        ("yes hunter2 | head -c 20000000", 60, "more than 16 MiB"),
        ("echo hunter2; sleep 100", 1, "more than 1 s"),
        ("echo hunter2; exec >&-; sleep 100", 1, "more than 1 s"),
    ] {
        let (_dir, loader) = asking(script, &format!("timeout = {timeout}"));
        let error = loader.load().unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{script}: {error}");
    }
}
