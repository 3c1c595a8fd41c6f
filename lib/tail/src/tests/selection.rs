//! Which files `include` and `exclude` select.

use std::os::unix::fs::symlink;

use super::Logs;
use crate::FileSystem;

fn selected(logs: &Logs) -> Vec<String> {
    let names = logs.disk.list().into_iter().map(|(path, stat)| {
        let name = path.strip_prefix(logs.path("")).unwrap().display();
        stat.map_or_else(|error| format!("{name}: {error}"), |_| name.to_string())
    });
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[test]
fn each_kind_of_wildcard_selects_what_it_says() {
    let mut logs = Logs::plain("*");
    for name in ["a.log", "b.txt", "x/c.log", "x/y/d.log", "z/e.log"] {
        logs.write(name, "");
    }
    for (pattern, expected) in [
        ("*.log", &["a.log"][..]),
        ("?.{log,txt}", &["a.log", "b.txt"]),
        ("*/[c-d].log", &["x/c.log"]),
        ("x/**/*.log", &["x/c.log", "x/y/d.log"]),
        ("{x/y,z}/*", &["x/y/d.log", "z/e.log"]),
        ("x/c.log", &["x/c.log"]),
        ("missing/*", &[]),
        ("x", &[]),
    ] {
        logs.disk.include = vec![logs.glob(pattern)];
        assert_eq!(selected(&logs), expected, "{pattern}");
    }
}

#[test]
fn an_excluded_file_is_left_out_under_any_spelling() {
    let mut logs = Logs::plain("*");
    logs.write("l/private.log", "");
    logs.write("l/public.log", "");
    symlink("l", logs.path("link")).unwrap();
    symlink("private.log", logs.path("l/alias.log")).unwrap();
    for directory in ["l", "./l", "l//", "l/../l", "link"] {
        logs.disk.include = vec![logs.glob(&format!("{directory}/*.log"))];
        let anywhere = "*/private.log".to_owned().try_into().unwrap();
        let spellings =
            ["./l/private.log", "link/priv*", "l/../l/{private,other}.log", "**/private.*"];
        for exclude in spellings.map(|pattern| logs.glob(pattern)).into_iter().chain([anywhere]) {
            logs.disk.exclude = vec![exclude];
            let names = selected(&logs);
            assert!(matches!(&names[..], [only] if only.ends_with("public.log")), "{names:?}");
        }
    }
}

#[test]
fn links_between_directories_are_walked_once() {
    let logs = Logs::plain("**/*.log");
    let directories: Vec<_> = (0..12).map(|number| format!("d{number}")).collect();
    for directory in &directories {
        logs.write(&format!("{directory}/app.log"), format!("{directory}\n"));
        for (index, target) in directories.iter().map(String::as_str).chain([""]).enumerate() {
            symlink(logs.path(target), logs.path(&format!("{directory}/link{index}"))).unwrap();
        }
    }
    assert_eq!(logs.run().len(), 12);
}

#[test]
fn what_matches_and_cannot_be_read_is_reported_once() {
    let logs = Logs::plain("*.log");
    symlink("nowhere", logs.path("dangling.log")).unwrap();
    symlink("loop.log", logs.path("loop.log")).unwrap();
    std::os::unix::net::UnixListener::bind(logs.path("socket.log")).unwrap();
    let mut run = logs.start();
    run.deliver_for(5);
    assert_eq!(run.problems().len(), 3);
}
