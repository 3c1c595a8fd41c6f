//! An event as a running program sees it: the event, which is never touched, and what the program
//! has changed so far. To undo a program is to drop its draft.

use std::{borrow::Cow, cell::OnceCell};

use vector_gcp_event::{Edits, Event, Field};
use vrl::{
    compiler::{ProgramInfo, SecretTarget, Target},
    path::{OwnedSegment, OwnedTargetPath, OwnedValuePath, PathPrefix},
    value::Value,
};

/// The fields that a program may use.
#[derive(Debug)]
pub(crate) struct Footprint {
    /// Sorted.
    reads: Vec<OwnedValuePath>,
    /// Roughly how many top-level fields it changes.
    writes: usize,
}

impl Footprint {
    pub fn new(info: &ProgramInfo) -> Self {
        let fields = |paths: &[OwnedTargetPath], depth: usize| {
            let paths = paths.iter().filter(|path| path.prefix == PathPrefix::Event);
            let mut paths: Vec<_> = paths.map(|path| path.path.clone()).collect();
            paths.iter_mut().for_each(|path| path.segments.truncate(depth));
            paths.retain(|path| !path.is_root());
            paths.sort();
            paths.dedup();
            paths
        };
        // `del` counts as a query, so it is not known which of them are changes.
        let changeable = [&info.target_assignments[..], &info.target_queries].concat();
        Self {
            reads: fields(&info.target_queries, usize::MAX),
            writes: fields(&changeable, 1).len(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Draft<'a> {
    event: &'a Event,
    footprint: &'a Footprint,
    /// What the unedited event has at each of the footprint's reads, once it has been asked for.
    reads: Vec<OnceCell<Option<Cow<'a, Value>>>>,
    edits: Edits,
    /// All the fields, edits included, once the program has asked for them as one value. From then
    /// on it is this that changes.
    whole: OnceCell<Cow<'a, Value>>,
    is_replaced: bool,
    metadata: OnceCell<Cow<'a, Value>>,
    has_new_metadata: bool,
}

/// What a program did to an event.
pub(crate) struct Changes {
    pub fields: Fields,
    pub metadata: Option<Value>,
}

pub(crate) enum Fields {
    Edited(Edits),
    Replaced(Value),
}

impl<'a> Draft<'a> {
    pub fn new(event: &'a Event, footprint: &'a Footprint) -> Self {
        // Edits name the fields of an object.
        let is_replaced = !event.is_object();
        Self {
            event,
            footprint,
            reads: footprint.reads.iter().map(|_| OnceCell::new()).collect(),
            edits: Edits::default(),
            whole: if is_replaced { event.value().into() } else { OnceCell::new() },
            is_replaced,
            metadata: OnceCell::new(),
            has_new_metadata: false,
        }
    }

    pub fn finish(self) -> Changes {
        let changed = |value: OnceCell<Cow<'_, Value>>, is_changed: bool| {
            value.into_inner().filter(|_| is_changed).map(Cow::into_owned)
        };
        let whole = changed(self.whole, self.is_replaced);
        Changes {
            fields: whole.map_or(Fields::Edited(self.edits), Fields::Replaced),
            metadata: changed(self.metadata, self.has_new_metadata),
        }
    }

    fn field(&self, path: &OwnedValuePath) -> Option<&Value> {
        if let Some((name, within)) = self.editable(path) {
            if let Some(edited) = self.edits.get(name) {
                return edited?.get(within);
            }
            if let Ok(at) = self.footprint.reads.binary_search(path) {
                let read = || self.event.field(path).map(Field::into_cow);
                return self.reads[at].get_or_init(read).as_deref();
            }
        }
        self.whole.get_or_init(|| self.assemble(self.edits.clone())).get(path)
    }

    /// The top-level field and the place within it, if that is how `path` is to be reached.
    fn editable<'p>(&self, path: &'p OwnedValuePath) -> Option<(&'p str, &'p [OwnedSegment])> {
        match path.segments.split_first()? {
            (OwnedSegment::Field(name), within) if self.whole.get().is_none() => {
                Some((name, within))
            }
            _ => None,
        }
    }

    fn assemble(&self, edits: Edits) -> Cow<'a, Value> {
        let mut whole = self.event.value();
        if !edits.is_empty() {
            edits.apply_to(whole.to_mut());
        }
        whole
    }

    fn edits_mut(&mut self) -> &mut Edits {
        if self.edits.is_empty() {
            self.edits = Edits::with_capacity(self.footprint.writes);
        }
        &mut self.edits
    }

    /// Changes all the fields, or all the metadata, as one value.
    fn change<T>(&mut self, prefix: PathPrefix, change: impl FnOnce(&mut Value) -> T) -> T {
        let mut root = match prefix {
            PathPrefix::Event => {
                let edits = std::mem::take(&mut self.edits);
                self.whole.take().unwrap_or_else(|| self.assemble(edits))
            }
            PathPrefix::Metadata => self.metadata.take().unwrap_or_else(|| self.event.metadata()),
        };
        let result = change(root.to_mut());
        self.replace(prefix, root.into_owned());
        result
    }

    fn replace(&mut self, prefix: PathPrefix, root: Value) {
        let root = Cow::<Value>::Owned(root).into();
        match prefix {
            PathPrefix::Event => (self.whole, self.is_replaced) = (root, true),
            PathPrefix::Metadata => (self.metadata, self.has_new_metadata) = (root, true),
        }
    }
}

fn top_level(event: &Event, name: &str) -> Option<Value> {
    event.top_level(name).map(Field::into_value)
}

impl Target for Draft<'_> {
    fn target_get(&self, path: &OwnedTargetPath) -> Result<Option<&Value>, String> {
        Ok(match path.prefix {
            PathPrefix::Event => self.field(&path.path),
            PathPrefix::Metadata => {
                self.metadata.get_or_init(|| self.event.metadata()).get(&path.path)
            }
        })
    }

    fn target_insert(&mut self, path: &OwnedTargetPath, value: Value) -> Result<(), String> {
        let (event, OwnedTargetPath { prefix, path }) = (self.event, path);
        match (prefix, self.editable(path)) {
            (PathPrefix::Event, Some((name, within))) => {
                self.edits_mut().set(name, within, value, || top_level(event, name));
            }
            _ if path.is_root() => self.replace(*prefix, value),
            _ => drop(self.change(*prefix, |root| root.insert(path, value))),
        }
        Ok(())
    }

    fn target_remove(
        &mut self,
        path: &OwnedTargetPath,
        compact: bool,
    ) -> Result<Option<Value>, String> {
        let (event, OwnedTargetPath { prefix, path }) = (self.event, path);
        Ok(match (prefix, self.editable(path)) {
            (PathPrefix::Event, Some((name, within))) => {
                self.edits_mut().remove(name, within, compact, || top_level(event, name))
            }
            _ => self.change(*prefix, |root| root.remove(path, compact)),
        })
    }

    /// Nothing in VRL or its standard library asks for this.
    fn target_get_mut(&mut self, _: &OwnedTargetPath) -> Result<Option<&mut Value>, String> {
        Err("a field cannot be changed in place".into())
    }
}

/// No function in VRL's standard library uses secrets.
impl SecretTarget for Draft<'_> {
    fn get_secret(&self, _: &str) -> Option<&str> {
        None
    }

    fn insert_secret(&mut self, _: &str, _: &str) {}
    fn remove_secret(&mut self, _: &str) {}
}
