//! Decides which files wait for others, and which take turns.
//!
//! Names cannot tell whether `app-2.log` has taken over from `app-1.log` or has a writer of its
//! own. So a file waits for the earlier ones of its family, unless they go on being written.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::Instant,
};

use super::tail::Tail;

/// The ranks of tails that are read one after the other, under the first of them.
pub(super) type Queues = BTreeMap<u64, VecDeque<u64>>;

/// The tails of one family that have been lined up so far.
struct Family {
    /// Their queue, unless they have several.
    queue: Option<u64>,
    /// Until when all of them are known to have been written.
    live_until: Option<Instant>,
}

/// Takes tails in the order of their ranks. One that waits for several queues joins none for now.
pub(super) fn line_up<'a>(tails: impl Iterator<Item = (&'a u64, &'a Tail)>) -> Queues {
    let (mut queues, mut families) = (Queues::new(), HashMap::new());
    for (&rank, tail) in tails {
        let live_until = tail.live_until();
        let family =
            families.entry(tail.family).or_insert(Family { queue: Some(rank), live_until });
        let queue = if family.queue != Some(rank) && tail.overlaps(family.live_until) {
            family.queue = None;
            Some(rank)
        } else {
            family.queue
        };
        family.live_until = family.live_until.min(live_until);
        if let Some(first) = queue {
            queues.entry(first).or_default().push_back(rank);
        }
    }
    queues
}
