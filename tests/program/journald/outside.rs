//! Against a real `systemd-journald`, which sees only a scratch directory in place of the system's.

use std::{collections::BTreeSet, fs, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use tokio::net::UnixDatagram;

use super::{CONSOLE, source};
use crate::{
    pipelines::{emulator, lines, numbers, schema, to_pubsub},
    reloads::reload,
    support::{Process, Scratch, published, repository, until, within_patience},
};

const DAEMON: &str =
    "mount --bind run /run && mount --bind log /var/log && mount --bind etc /etc/systemd &&
    mount --bind machine /etc/machine-id && mount --bind boot /proc/sys/kernel/random/boot_id &&
    exec /lib/systemd/systemd-journald test";
const SETTINGS: &str = "[Journal]\nStorage=persistent\nRateLimitBurst=0\nSystemMaxFileSize=1M\nSystemMaxFiles=1000\nSystemMaxUse=1G\n";
const MACHINE: &str = "0123456789abcdef0123456789abcdef";
const DIRECTORY: &str = "log/journal/0123456789abcdef0123456789abcdef.test";

struct Journal {
    daemon: Option<Process>,
    socket: UnixDatagram,
    home: Scratch,
}

impl Journal {
    async fn start() -> Self {
        let home = Scratch::new("");
        ["run", "log", "etc"].iter().for_each(|name| fs::create_dir(home.path(name)).unwrap());
        home.write("etc/journald@test.conf", SETTINGS);
        home.write("machine", format!("{MACHINE}\n"));
        let mut journal = Self { daemon: None, socket: UnixDatagram::unbound().unwrap(), home };
        journal.boot(1).await;
        journal
    }

    async fn boot(&mut self, number: u8) {
        if let Some(daemon) = self.daemon.take() {
            daemon.stop(Signal::TERM).await;
        }
        self.home.write("boot", format!("{number:08}-2222-4333-8444-555555555555\n"));
        let mut command = self.home.command(
            "/usr/bin/unshare",
            &["--map-root-user", "--mount", "--net", "/bin/sh", "-c", DAEMON],
        );
        command
            .env("RUNTIME_DIRECTORY", "/run/systemd/journal.test")
            .env("LOGS_DIRECTORY", format!("/var/{DIRECTORY}"));
        self.daemon = Some(Process::spawn(&mut command));
        self.socket = UnixDatagram::unbound().unwrap();
        let path = self.home.path("run/systemd/journal.test/socket");
        until("journald to listen", || self.socket.connect(&path).is_ok()).await;
    }

    /// A source of the entries that [`write`](Self::write) makes.
    fn source(&self, more: &str) -> String {
        let directory = self.home.path(DIRECTORY);
        source(&format!(
            "journal_directory = {directory:?}\ninclude_matches.TAG = ['test']\n{more}"
        ))
    }

    async fn write(&self, messages: impl IntoIterator<Item: std::fmt::Display>) {
        for message in messages {
            self.socket
                .send(format!("TAG=other\nTAG=test\nMESSAGE={message}\n").as_bytes())
                .await
                .unwrap();
        }
    }

    /// Waits until an entry can be read, and gives its cursor.
    async fn cursor_of(&self, message: &str) -> String {
        let arguments =
            ["--directory", DIRECTORY, "--output=export", &format!("MESSAGE={message}")];
        within_patience("the entry", async {
            loop {
                let found =
                    self.home.command("journalctl", &arguments).output().await.unwrap().stdout;
                if let Some(line) = String::from_utf8_lossy(&found).lines().next() {
                    return line.strip_prefix("__CURSOR=").unwrap().to_owned();
                }
            }
        })
        .await
    }
}

/// What a run prints, up to `last`.
async fn run_to(scratch: &Scratch, last: &str) -> String {
    let mut process = scratch.start();
    process.prints(&format!("{last}\n")).await;
    process.stop(Signal::TERM).await.assert(0, &[]).stdout.clone()
}

fn children(process: &Process) -> Vec<Pid> {
    let tasks = fs::read_dir(format!("/proc/{}/task", process.id())).unwrap();
    let lists = tasks.flat_map(|task| fs::read_to_string(task.unwrap().path().join("children")));
    lists
        .collect::<String>()
        .split_whitespace()
        .flat_map(|id| Pid::from_raw(id.parse().unwrap()))
        .collect()
}

#[tokio::test]
#[ignore = "needs systemd-journald and user namespaces"]
async fn nothing_is_lost_or_repeated_through_a_reload_a_dead_child_and_a_restart() {
    let journal = Journal::start().await;
    let scratch = Scratch::new(&(journal.source("") + CONSOLE));
    journal.write(0..100).await;
    let mut process = scratch.start();
    process.prints("99\n").await;
    let changed = journal.source("emit_cursor = true") + CONSOLE;
    tokio::join!(journal.write(100..2000), reload(&mut process, &scratch, &changed, 1));
    process.prints("1999\n").await;

    let [child] = children(&process)[..] else { panic!("it has not exactly one child") };
    kill_process(child, Signal::KILL).unwrap();
    journal.write(2000..2100).await;
    journal.socket.send(b"TAG=test\nMESSAGE\n\x04\0\0\0\0\0\0\0a\n\nb\n").await.unwrap();
    process.prints("b\n").await;
    let ended = process.stop(Signal::TERM).await;
    assert_eq!(
        ended.assert(0, &["will be started again", "SIGKILL"]).stdout,
        lines(0..2100) + "a\n\nb\n"
    );

    journal.write(2100..2200).await;
    assert_eq!(run_to(&scratch, "2199").await, lines(2100..2200));
}

#[tokio::test]
#[ignore = "needs systemd-journald and user namespaces"]
async fn a_checkpoint_of_vectors_reaches_into_an_earlier_boot_unless_the_config_forbids_it() {
    let mut journal = Journal::start().await;
    journal.write(0..30).await;
    let cursor = journal.cursor_of("4").await;
    journal.cursor_of("29").await;
    journal.boot(2).await;
    journal.write(30..40).await;
    journal.cursor_of("39").await;
    for (options, has_checkpoint, first) in [
        ("", true, 5),
        ("current_boot_only = true", true, 30),
        ("", false, 30),
        ("current_boot_only = false", false, 0),
        ("extra_args = ['--merge']", true, 5),
        // The checkpoint's own entry is not printed.
        ("extra_args = ['--grep=^3[0-9]']", true, 30),
    ] {
        let scratch = Scratch::new(&(journal.source(options) + CONSOLE));
        if has_checkpoint {
            fs::create_dir(scratch.path("in")).unwrap();
            scratch.write("in/checkpoint.txt", format!("{cursor}\n"));
        }
        assert_eq!(run_to(&scratch, "39").await, lines(first..40), "{options}");
    }
}

#[tokio::test]
#[ignore = "needs systemd-journald and user namespaces"]
async fn since_now_means_the_first_start() {
    let journal = Journal::start().await;
    journal.write(["before"]).await;
    journal.cursor_of("before").await;
    let scratch = Scratch::new(&(journal.source("since_now = true") + CONSOLE));
    let process = scratch.start();
    until("a checkpoint", || scratch.path("in/cursor.json").exists()).await;
    assert_eq!(process.stop(Signal::KILL).await.stdout, "");
    journal.write(["while down"]).await;
    assert_eq!(run_to(&scratch, "while down").await, "while down\n");
}

#[tokio::test]
#[ignore = "needs systemd-journald and user namespaces"]
async fn the_cursor_stays_before_an_entry_that_failed() {
    let (journal, emulator) = (Journal::start().await, emulator().await);
    emulator.set_faults(schema);
    journal.write(["0", "1", "bad", "2"]).await;
    journal.cursor_of("2").await;
    let scratch = Scratch::new(&to_pubsub(&journal.source(""), &emulator, "on_failure = 'fail'"));
    scratch.start().exit().await.assert(1, &["was not delivered"]);
    scratch.configure(&(journal.source("") + CONSOLE));
    assert_eq!(run_to(&scratch, "2").await, "bad\n2\n");
}

#[tokio::test]
#[ignore = "needs systemd-journald and user namespaces"]
async fn fifty_kills_under_load_lose_nothing() {
    const ROUND: usize = 200;
    let (journal, emulator) = (Journal::start().await, emulator().await);
    let scratch = Scratch::new(&to_pubsub(&journal.source(""), &emulator, ""));
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..50 {
        let process = scratch.start();
        let (before, pause) =
            (emulator.counters().messages, Duration::from_millis(random.u64(..250)));
        let killing = async {
            emulator.wait_for(|counters| counters.messages > before).await.unwrap();
            tokio::time::sleep(pause).await;
            process.stop(Signal::KILL).await;
        };
        let writing = async {
            for number in round * ROUND..(round + 1) * ROUND {
                journal.write([number]).await;
                tokio::time::sleep(Duration::from_micros(500)).await;
            }
        };
        tokio::join!(writing, within_patience("a delivery", killing));
    }
    journal.write(["end"]).await;
    let process = scratch.start();
    until("the last entry", || published(&emulator).iter().any(|text| text == "end")).await;
    process.stop(Signal::TERM).await.assert(0, &[]);
    let delivered: BTreeSet<_> = published(&emulator).into_iter().collect();
    let missing: Vec<_> =
        numbers(0..50 * ROUND).into_iter().filter(|it| !delivered.contains(it)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[tokio::test]
#[ignore = "needs systemd-journald and user namespaces"]
async fn the_example_does_its_job() {
    let journal = Journal::start().await;
    let example = fs::read_to_string(repository("config-examples/journald.toml")).unwrap();
    let own = format!("type = 'journald'\njournal_directory = {:?}", journal.home.path(DIRECTORY));
    let scratch = Scratch::new(&example.replace("type = \"journald\"", &own));
    journal.socket.send(b"MESSAGE=chatter\nPRIORITY=7\n").await.unwrap();
    journal.socket.send(b"MESSAGE=trouble\nPRIORITY=3\n").await.unwrap();
    let mut process = scratch.spawn(&["--emulate", "-c", "pipeline.toml"]);
    assert!(!process.prints("trouble").await.contains("chatter"));
}
