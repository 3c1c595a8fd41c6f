//! Follows each event to each sink, and judges every arrival as it happens.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use vector_gcp_emulator::Stored;

use crate::{
    event::{Event, Flaw},
    pipeline::Sink,
};

/// The report names this many breaches.
const NAMED_BREACHES: usize = 10;

pub struct Ledger {
    seed: u64,
    start: Instant,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    /// How many events each key has had.
    written: Vec<u64>,
    accounts: [Account; Sink::ALL.len()],
    breaches: Vec<String>,
}

/// Of one sink. Each event is unsettled, or counts once as delivered, refused or discarded.
#[derive(Default)]
struct Account {
    /// By key and number.
    unsettled: BTreeMap<(usize, u64), Option<Flaw>>,
    delivered: u64,
    /// Those of the delivered that had been rejected.
    repaired: u64,
    refused: u64,
    discarded: u64,
    duplicates: u64,
}

/// How far some keys had been written at one moment.
pub struct Marks(Vec<(usize, u64)>);

impl Ledger {
    pub fn new(seed: u64) -> Self {
        Self { seed, start: Instant::now(), books: Mutex::default() }
    }

    /// Keys for one producer, since order holds only within one file or sender.
    pub fn new_keys(&self, count: usize) -> Vec<usize> {
        let written = &mut self.books().written;
        written.resize(written.len() + count, 0);
        (written.len() - count..written.len()).collect()
    }

    /// The key's next event, which every sink now owes.
    pub fn write(&self, key: usize) -> Event {
        let mut books = self.books();
        let event = Event::new(self.seed, key, books.written[key]);
        books.written[key] += 1;
        for account in &mut books.accounts {
            account.unsettled.insert((key, event.number), event.flaw);
        }
        event
    }

    pub fn arrive(&self, stored: Stored<'_>) {
        let checked = match stored {
            Stored::Message(it) => self.deliver(&it.topic, Some(&it.ordering_key), &it.data),
            Stored::Task(task) => self.deliver(&task.queue, None, &task.body),
            Stored::Topic(topic) => Err(format!("{} was created", topic.name)),
        };
        checked.unwrap_or_else(|breach| self.breach(breach));
    }

    fn deliver(&self, resource: &str, key: Option<&str>, data: &[u8]) -> Result<(), String> {
        let garbled = || format!("{resource}, key {key:?}, got {}", String::from_utf8_lossy(data));
        let event: Event = serde_json::from_slice(data).map_err(|_| garbled())?;
        let tenant = event.tenant.as_deref().unwrap_or_default();
        let is_its = |sink: &Sink| resource.ends_with(&format!("/{}-{tenant}", sink.id()));
        let sink = Sink::ALL.into_iter().find(is_its).ok_or_else(garbled)?;
        let place = (event.key, event.number);
        if event != Event::new(self.seed, event.key, event.number)
            || key.is_some_and(|key| key != event.key.to_string())
        {
            return Err(garbled());
        }

        let account = &mut self.books().accounts[sink as usize];
        if account.unsettled.remove(&place).is_none() {
            account.duplicates += 1;
            return Ok(());
        }
        account.delivered += 1;
        account.repaired += u64::from(event.flaw.is_some());
        let mut earlier = account.unsettled.range((event.key, 0)..place);
        match earlier.find(|(_, flaw)| sink.is_ordered() && **flaw != Some(Flaw::Unroutable)) {
            Some((gap, flaw)) => Err(format!("{resource}: {place:?} passed {gap:?} ({flaw:?})")),
            None => Ok(()),
        }
    }

    /// The event's sender was told that it is at fault, and gives it up.
    pub fn refuse(&self, event: &Event) {
        self.check_blame(event, "refused");
        for account in &mut self.books().accounts {
            account.refused += account.give_up(event);
        }
    }

    /// The sink holds the event as at fault, and the operator is about to discard it.
    pub fn discard(&self, sink: Sink, event: &Event) {
        self.check_blame(event, sink.id());
        let account = &mut self.books().accounts[sink as usize];
        account.discarded += account.give_up(event);
    }

    fn check_blame(&self, event: &Event, by: &str) {
        if event.flaw.is_none() || *event != Event::new(self.seed, event.key, event.number) {
            self.breach(format!("{by}: blamed without cause: {event:?}"));
        }
    }

    pub fn breach(&self, what: String) {
        self.books().breaches.push(format!("at {:.1?}, {what}", self.start.elapsed()));
    }

    pub fn marks(&self, keys: &[usize]) -> Marks {
        let books = self.books();
        Marks(keys.iter().map(|&key| (key, books.written[key])).collect())
    }

    pub fn is_settled_up_to(&self, marks: &Marks) -> bool {
        self.books().accounts.iter().all(|Account { unsettled, .. }| {
            marks.0.iter().all(|&mark| unsettled.range((mark.0, 0)..mark).next().is_none())
        })
    }

    /// Whether every unsettled event has a flaw, or is rightly behind one that has.
    pub fn awaits_only_the_operator(&self) -> bool {
        Sink::ALL.into_iter().zip(&self.books().accounts).all(|(sink, account)| {
            let mut blocked = None;
            account.unsettled.iter().all(|(&(key, _), flaw)| {
                if sink.is_ordered() && matches!(flaw, Some(Flaw::Rejected | Flaw::OverLimit)) {
                    blocked = Some(key);
                }
                flaw.is_some() || blocked == Some(key)
            })
        })
    }

    pub fn is_settled(&self) -> bool {
        self.books().accounts.iter().all(|account| account.unsettled.is_empty())
    }

    pub fn is_clean(&self) -> bool {
        self.is_settled() && self.books().breaches.is_empty()
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    /// Returns 1, or 0 if it was settled already.
    fn give_up(&mut self, event: &Event) -> u64 {
        self.unsettled.remove(&(event.key, event.number)).is_some().into()
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Books { written, accounts, breaches } = &*self.books();
        writeln!(out, "events: {} on {} keys", written.iter().sum::<u64>(), written.len())?;
        for (sink, account) in Sink::ALL.into_iter().zip(accounts) {
            let Account { unsettled, delivered, repaired, refused, discarded, duplicates } =
                account;
            write!(out, "  {}: {delivered} delivered ({repaired} after a repair), ", sink.id())?;
            write!(
                out,
                "{refused} refused, {discarded} held and discarded, {} missing",
                unsettled.len()
            )?;
            if let Some(first) = unsettled.first_key_value() {
                write!(out, " from {first:?}")?;
            }
            writeln!(out, "; {duplicates} duplicates")?;
        }
        write!(out, "breaches: {}", breaches.len())?;
        let (first, rest) = breaches.split_at(breaches.len().min(NAMED_BREACHES - 1));
        first.iter().chain(rest.last()).try_for_each(|breach| write!(out, "\n  {breach}"))
    }
}
