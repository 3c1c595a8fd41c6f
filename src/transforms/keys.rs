//! What transforms remember events by, in a size that the events do not choose.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    num::NonZeroUsize,
};

use lru::LruCache;
use siphasher::sip128::{Hasher128, SipHasher13};
use vector_gcp_event::{Event, Field, TargetPath};

/// A keyed hash of 128 bits, so that no sender can make two values collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

/// Makes keys. Those of two hashers cannot be compared.
pub struct KeyHasher(SipHasher13);

impl Default for KeyHasher {
    fn default() -> Self {
        let random = RandomState::new();
        Self(SipHasher13::new_with_keys(random.hash_one(0), random.hash_one(1)))
    }
}

impl KeyHasher {
    pub fn of(&self, value: impl Hash) -> Key {
        self.of_all([value])
    }

    /// A field that is missing differs from one that is null, and `1` from `"1"`.
    pub fn of_fields(&self, event: &Event, paths: &[TargetPath]) -> Key {
        self.of_all(paths.iter().map(|path| event.get(path).map(Field::into_cow)))
    }

    fn of_all(&self, values: impl IntoIterator<Item = impl Hash>) -> Key {
        let mut hasher = self.0;
        values.into_iter().for_each(|value| value.hash(&mut hasher));
        Key(hasher.finish128().as_u128())
    }
}

/// A value for each of the keys that were used last.
pub type Recent<T> = LruCache<Key, T, foldhash::fast::RandomState>;

/// It takes memory only as it fills.
pub fn recent<T>(capacity: NonZeroUsize) -> Recent<T> {
    let mut recent = Recent::unbounded_with_hasher(Default::default());
    recent.resize(capacity);
    recent
}
