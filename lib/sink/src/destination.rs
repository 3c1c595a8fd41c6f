//! Where records go.

use std::{fmt, sync::Arc};

use crate::RecordError;

/// The full name of a topic, a queue or the like. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination(Arc<str>);

impl Destination {
    /// Wraps a name that the sink has already checked.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// The full name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// The id that follows `collection` in the name, as `P` follows `projects` in `projects/P/…`.
    pub fn part(&self, collection: &str) -> &str {
        self.0.split('/').skip_while(|part| *part != collection).nth(1).unwrap_or_default()
    }

    /// What follows the name's last `/`.
    pub fn id(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or(&self.0)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

type Resolver<T> = Arc<dyn Fn(&T) -> Result<Destination, RecordError> + Send + Sync>;

/// How a record finds its destination.
pub enum Routing<T> {
    /// All go to one place. If it is missing, the sink fails.
    Fixed(Destination),
    /// Each record chooses. If its choice fails or is missing, it goes to the fallback or fails.
    PerRecord(Resolver<T>),
}

impl<T> Routing<T> {
    /// Routes each record by a function.
    pub fn per_record<D: Into<Destination>>(
        resolve: impl Fn(&T) -> Result<D, RecordError> + Send + Sync + 'static,
    ) -> Self {
        Self::PerRecord(Arc::new(move |record| resolve(record).map(Into::into)))
    }

    /// The one destination, if there is only one.
    pub fn fixed(&self) -> Option<&Destination> {
        match self {
            Self::Fixed(destination) => Some(destination),
            Self::PerRecord(_) => None,
        }
    }
}

impl<T> Clone for Routing<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Fixed(destination) => Self::Fixed(destination.clone()),
            Self::PerRecord(resolve) => Self::PerRecord(Arc::clone(resolve)),
        }
    }
}

impl<T> fmt::Debug for Routing<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.fixed().map_or("<per record>", Destination::name))
    }
}
