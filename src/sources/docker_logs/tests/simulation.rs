//! A log that grows while requests break, verdicts come in any order, and the program restarts.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use fastrand::Rng;

use super::{at, syntax};
use crate::sources::docker_logs::{
    cursor::{Cursor, Syntax},
    ledger::{Checkpoint, Checkpoints, Id, Lease, Ledger, Receipt},
    position::{PerStream, Stream, Time},
    records::{PART_BYTES, Record},
};

static SYNTAX: LazyLock<Arc<Syntax>> = LazyLock::new(|| syntax(true));

type Log = Vec<(Stream, Time, String)>;

/// The records, and the messages that they make. Times repeat, and are in order only in each stream.
fn log(rng: &mut Rng) -> (Log, Vec<String>) {
    let (mut streams, mut messages) = (PerStream::<Log>::default(), Vec::new());
    let mut millis = 0;
    for number in 0..60 {
        let stream = if rng.u8(..4) == 0 { Stream::Stderr } else { Stream::Stdout };
        millis += rng.choice([0, 0, 0, 1, 10]).unwrap();
        let mut message = String::new();
        for line in 0..rng.usize(1..3) {
            let mut text = format!("{}{number}", " ".repeat(line));
            text += &"x".repeat(if rng.u8(..8) == 0 { PART_BYTES } else { 0 });
            text.push('\n');
            let parts = text.as_bytes().chunks(PART_BYTES).map(String::from_utf8_lossy);
            streams[stream].extend(parts.map(|part| (stream, at(millis), part.into())));
            message += &text;
        }
        messages.push(message.trim_end().to_owned());
    }
    let mut log = Log::new();
    while !(streams.stdout.is_empty() && streams.stderr.is_empty()) {
        log.extend(streams[rng.choice(Stream::ALL).unwrap()].pop());
    }
    log.reverse();
    (log, messages)
}

struct Program {
    ledger: Ledger,
    lease: Lease,
    cursor: Cursor,
    /// The time that was asked for, and the next record of the answer.
    request: (Time, usize),
    unsettled: Vec<(Receipt, Vec<String>)>,
}

impl Program {
    fn start(mut ledger: Ledger, unsettled: Vec<(Receipt, Vec<String>)>) -> Self {
        let (lease, from) = ledger.lease(&Id::from("container"));
        let cursor = Cursor::new(Arc::clone(&SYNTAX), from.position);
        let mut program = Self { ledger, lease, cursor, request: (at(0), 0), unsettled };
        program.ask();
        program
    }

    fn ask(&mut self) {
        self.request = (self.cursor.since(), 0);
        self.cursor.begin(!self.cursor.is_in_doubt());
    }

    /// An old engine leaves out every record before the time, and a new one only those at the start.
    fn read(&mut self, log: &[(Stream, Time, String)], count: usize, is_old: bool) {
        let (since, next) = self.request;
        for (index, (stream, time, text)) in log.iter().enumerate().skip(next).take(count) {
            if *time >= since || (!is_old && log[..index].iter().any(|it| it.1 >= since)) {
                self.cursor.take(Record { stream: *stream, time: *time, text: text.as_bytes() });
            }
            self.request.1 += 1;
        }
        if self.cursor.is_in_doubt() {
            self.ask();
            self.read(log, count, is_old);
        }
    }

    fn send(&mut self) {
        let (batch, position) = self.cursor.take_batch();
        let texts = batch.messages.iter().map(|it| &batch.text[it.range.clone()]);
        let texts = texts.map(|text| String::from_utf8_lossy(text).into()).collect();
        let receipt = self.ledger.submit(&self.lease, Checkpoint { position, finished_run: None });
        self.unsettled.push((receipt.unwrap(), texts));
    }

    fn settle(&mut self, count: usize, rng: &mut Rng, delivered: &mut Vec<String>) {
        rng.shuffle(&mut self.unsettled);
        for (receipt, texts) in self.unsettled.drain(..count.min(self.unsettled.len())) {
            self.ledger.settle(receipt);
            delivered.extend(texts);
        }
    }
}

/// What was logged and what was delivered.
fn simulate(seed: u64, has_faults: bool) -> (Vec<String>, Vec<String>) {
    let mut rng = Rng::with_seed(seed);
    let ((log, messages), is_old) = (log(&mut rng), rng.bool());
    let (mut saved, mut delivered, mut written) = (Checkpoints::starting(at(0)), Vec::new(), 0);
    let mut program = Program::start(Ledger::new(saved.clone()), Vec::new());
    while written < log.len() {
        match rng.u8(..if has_faults { 20 } else { 18 }) {
            0..3 => written += rng.usize(..8),
            3..9 => program.read(&log[..written], rng.usize(..80), is_old),
            9..12 => program.send(),
            12..14 => program.settle(1, &mut rng, &mut delivered),
            14 => saved = program.ledger.checkpoints(),
            15 => program.ask(),
            16 => program = Program::start(program.ledger, program.unsettled),
            17 => {
                program.settle(usize::MAX, &mut rng, &mut delivered);
                saved = program.ledger.checkpoints();
                program = Program::start(Ledger::new(saved.clone()), Vec::new());
            }
            18 => program = Program::start(Ledger::new(saved.clone()), Vec::new()),
            _ => {
                if let Some((receipt, _)) = program.unsettled.pop() {
                    program.ledger.rewind(receipt);
                    program = Program::start(program.ledger, program.unsettled);
                }
            }
        }
    }
    program.read(&log, usize::MAX, is_old);
    program.cursor.end_all();
    program.send();
    program.settle(usize::MAX, &mut rng, &mut delivered);
    (messages, delivered)
}

#[test]
fn new_requests_reloads_and_clean_restarts_deliver_each_message_once() {
    for seed in 0..60 {
        let (mut logged, mut delivered) = simulate(seed, false);
        logged.sort();
        delivered.sort();
        assert!(logged == delivered, "seed {seed}");
    }
}

#[test]
fn crashes_and_interrupted_batches_lose_and_split_nothing() {
    for seed in 0..60 {
        let (logged, delivered) = simulate(seed, true);
        assert!(BTreeSet::from_iter(logged) == BTreeSet::from_iter(delivered), "seed {seed}");
    }
}
