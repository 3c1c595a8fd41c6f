//! Progress and totals are for a person at a terminal.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    process::Stdio,
};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use tokio::io::AsyncWriteExt;

use super::prefixing;
use crate::support::{PROGRAM, Scratch, within_patience};

/// What a program writes to the second file can be read from the first.
fn terminal() -> (File, File) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    (screen.into(), File::options().write(true).open(name).unwrap())
}

/// Reads up to the end of the next figures.
async fn next_figures(screen: &File) -> String {
    let mut screen = BufReader::with_capacity(1, screen.try_clone().unwrap()).take(1000);
    let read = tokio::task::spawn_blocking(move || {
        let mut shown = Vec::new();
        screen.read_until(b')', &mut shown).unwrap();
        String::from_utf8(shown).unwrap()
    });
    within_patience("figures", read).await.unwrap()
}

#[tokio::test]
async fn a_terminal_gets_progress_and_then_totals() {
    let (scratch, (screen, stderr)) = (Scratch::new(&prefixing("")), terminal());
    let mut command = scratch.command(PROGRAM, &["-c", "pipeline.toml"]);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(stderr).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    drop(command);

    child.stdin.as_mut().unwrap().write_all(b"a\nb\nunfinished").await.unwrap();
    assert!(next_figures(&screen).await.contains("2 delivered"));
    drop(child.stdin.take());
    assert!(next_figures(&screen).await.contains("3 delivered, 0 skipped, 0 dead-lettered"));
    assert!(within_patience("it to exit", child.wait()).await.unwrap().success());
}

#[tokio::test]
async fn a_pipe_gets_neither() {
    assert_eq!(Scratch::new(&prefixing("")).run("a\n").await.assert(0, &[]).stderr, "");
}
