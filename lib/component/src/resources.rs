//! State that outlives the component that made it.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    ffi::{OsStr, OsString},
    sync::{Arc, Mutex, PoisonError, Weak},
};

type Resource = dyn Any + Send + Sync;

/// Values by their type and a key. Clones are the same set.
#[derive(Clone, Default)]
pub struct Resources(Arc<Mutex<HashMap<(TypeId, OsString), Entry>>>);

struct Entry {
    value: Weak<Resource>,
    _kept: Option<Arc<Resource>>,
}

impl Resources {
    /// The `T` under `key`, which lives for as long as somebody holds it. `make` must not use `self`.
    pub fn shared<T: Send + Sync + 'static, E>(
        &self,
        key: impl AsRef<OsStr>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        self.get(key.as_ref(), make, |_| None)
    }

    /// As [`shared`](Self::shared), but it lives for as long as the set does.
    pub fn lasting<T: Send + Sync + 'static, E>(
        &self,
        key: impl AsRef<OsStr>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        self.get(key.as_ref(), make, Some)
    }

    fn get<T: Send + Sync + 'static, E>(
        &self,
        key: &OsStr,
        make: impl FnOnce() -> Result<T, E>,
        keep: fn(Arc<Resource>) -> Option<Arc<Resource>>,
    ) -> Result<Arc<T>, E> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (TypeId::of::<T>(), key.to_owned());
        let held = entries.get(&key).and_then(|entry| entry.value.upgrade()?.downcast().ok());
        if let Some(value) = held {
            return Ok(value);
        }
        entries.retain(|_, entry| entry.value.strong_count() > 0);
        let value = Arc::new(make()?);
        let erased: Arc<Resource> = value.clone();
        entries.insert(key, Entry { value: Arc::downgrade(&erased), _kept: keep(erased) });
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_value_lives_while_it_is_held_and_a_lasting_one_stays() {
        let resources = Resources::default();
        let shared = |key, value: u8| resources.shared(key, || Ok::<_, ()>(value)).unwrap();
        let first = shared("a", 1);
        assert_eq!((*shared("a", 2), *shared("b", 3)), (1, 3));
        drop(first);
        assert_eq!(*shared("a", 4), 4);

        let lasting = |value: u16| *resources.lasting("a", || Ok::<_, ()>(value)).unwrap();
        assert_eq!((lasting(5), lasting(6)), (5, 5));
    }
}
