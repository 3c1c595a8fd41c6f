//! How far each container's log is settled. It outlives a reload, and is what checkpoints are of.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use vector_gcp_source::{
    checkpoint::Format,
    watermark::{Ticket, Watermark},
};

use super::position::{DISORDER, Position, Time};

/// A container's full id.
pub type Id = Arc<str>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints {
    /// A container that is not named here is read from this time on.
    pub since: Time,
    pub containers: BTreeMap<Id, Checkpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub position: Position,
    /// When the run began that had ended and was read to its end, if the position is there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_run: Option<Time>,
}

impl Format for Checkpoints {
    const NAME: &'static str = "containers";
    const VERSION: u32 = 1;
}

pub struct Ledger {
    since: Time,
    accounts: HashMap<Id, Account>,
    /// How many epochs there have been, among all accounts.
    epochs: u64,
}

struct Account {
    watermark: Watermark<Checkpoint>,
    epoch: u64,
}

/// The right to add to a container's account, which ends if that is rewound or forgotten.
#[derive(Clone, Debug)]
pub struct Lease {
    pub id: Id,
    epoch: u64,
}

/// Names a batch that is on its way.
pub struct Receipt {
    lease: Lease,
    ticket: Ticket,
}

impl Checkpoints {
    /// Those of a source that first starts at this time.
    pub fn starting(since: Time) -> Self {
        Self { since, containers: BTreeMap::new() }
    }
}

impl Ledger {
    pub fn new(Checkpoints { since, containers }: Checkpoints) -> Self {
        let account = |(id, at)| (id, Account { watermark: Watermark::new(at), epoch: 0 });
        Self { since, accounts: containers.into_iter().map(account).collect(), epochs: 0 }
    }

    pub fn checkpoints(&self) -> Checkpoints {
        let settled = self.accounts.iter().map(|(id, it)| (id.clone(), *it.watermark.settled()));
        Checkpoints { since: self.since, containers: settled.collect() }
    }

    /// Takes all the containers that may be read, as of a time on the engine's clock. Any other is
    /// newer, or is one that a later config selects, so it need not be read from further back.
    ///
    /// Returns those that have vanished with their log unfinished, and how far that is settled.
    pub fn keep_only(&mut self, ids: &[Id], listed_at: Option<Time>) -> Vec<(Id, Position)> {
        let mut former = std::mem::take(&mut self.accounts);
        for id in ids {
            let account = former.remove(id).unwrap_or_else(|| self.new_account());
            self.accounts.insert(id.clone(), account);
        }
        self.since = listed_at.map_or(self.since, |at| self.since.max(at - DISORDER));
        let ends = former.into_iter().map(|(id, account)| (id, *account.watermark.end()));
        ends.filter(|(_, end)| end.finished_run.is_none())
            .map(|(id, end)| (id, end.position))
            .collect()
    }

    pub fn forget(&mut self, id: &str) {
        self.accounts.remove(id);
    }

    /// Where reading goes on: after all that is settled or still on its way.
    pub fn lease(&mut self, id: &Id) -> (Lease, Checkpoint) {
        let account = self.accounts.remove(id).unwrap_or_else(|| self.new_account());
        let leased = (Lease { id: id.clone(), epoch: account.epoch }, *account.watermark.end());
        self.accounts.insert(id.clone(), account);
        leased
    }

    /// Notes a batch that reaches to `end`, unless the lease is over.
    pub fn submit(&mut self, lease: &Lease, end: Checkpoint) -> Option<Receipt> {
        let ticket = self.watermark(lease)?.submit(end);
        Some(Receipt { lease: lease.clone(), ticket })
    }

    /// Notes that there is nothing more to send before `end`.
    pub fn skip_to(&mut self, lease: &Lease, end: Checkpoint) {
        self.watermark(lease).into_iter().for_each(|watermark| watermark.skip_to(end));
    }

    pub fn settle(&mut self, Receipt { lease, ticket }: Receipt) {
        self.watermark(&lease).into_iter().for_each(|watermark| watermark.settle(ticket));
    }

    pub fn settle_before(&mut self, Receipt { lease, ticket }: Receipt, position: Position) {
        if let Some(watermark) = self.watermark(&lease) {
            watermark.settle_before(ticket, Checkpoint { position, finished_run: None });
        }
    }

    /// Goes back to what is settled, and returns the container if it is to be read again.
    pub fn rewind(&mut self, Receipt { lease, .. }: Receipt) -> Option<Id> {
        let settled = *self.watermark(&lease)?.settled();
        let account = self.account_at(settled);
        self.accounts.insert(lease.id.clone(), account);
        Some(lease.id)
    }

    fn watermark(&mut self, lease: &Lease) -> Option<&mut Watermark<Checkpoint>> {
        let account = self.accounts.get_mut(&lease.id)?;
        (account.epoch == lease.epoch).then_some(&mut account.watermark)
    }

    fn new_account(&mut self) -> Account {
        self.account_at(Checkpoint { position: Position::before(self.since), finished_run: None })
    }

    fn account_at(&mut self, start: Checkpoint) -> Account {
        self.epochs += 1;
        Account { watermark: Watermark::new(start), epoch: self.epochs }
    }
}
