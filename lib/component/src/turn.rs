//! Lets a component and its successors act one after another, in the order in which they started.

use std::{
    convert::Infallible,
    ffi::OsStr,
    sync::{Arc, Mutex, PoisonError},
};

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Resources;

/// For each turn that may not have ended, a token that is cancelled when it does.
#[derive(Default)]
struct Line(Mutex<Vec<CancellationToken>>);

/// A place in line. Dropping it ends the turn, whether or not it had come.
pub struct Turn {
    earlier: Vec<CancellationToken>,
    _own: DropGuard,
    _line: Arc<Line>,
}

impl Resources {
    /// A place in the line that has this key, behind all who have one already.
    pub fn turn(&self, key: impl AsRef<OsStr>) -> Turn {
        let Ok(line) = self.shared(key, || Ok::<_, Infallible>(Line::default()));
        let own = CancellationToken::new();
        let mut turns = line.0.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|turn| !turn.is_cancelled());
        let earlier = turns.clone();
        turns.push(own.clone());
        drop(turns);
        Turn { earlier, _own: own.drop_guard(), _line: line }
    }
}

impl Turn {
    /// Whether every earlier turn has ended.
    pub fn has_come(&self) -> bool {
        self.earlier.iter().all(CancellationToken::is_cancelled)
    }

    /// Waits until every earlier turn has ended. Cancel-safe.
    pub async fn wait(&mut self) {
        while let Some(turn) = self.earlier.last() {
            turn.cancelled().await;
            self.earlier.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_that_is_given_up_lets_nobody_pass_an_earlier_one() {
        let resources = Resources::default();
        let [first, second, third] = [(); 3].map(|()| resources.turn("line"));
        assert!(first.has_come());
        drop(second);
        assert!(!third.has_come());
        drop(first);
        assert!(third.has_come());
    }
}
