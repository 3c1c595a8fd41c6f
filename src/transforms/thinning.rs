//! What `sample` and `throttle` share: each sorts events into buckets, and drops some of each.

use std::{num::NonZeroUsize, sync::Arc};

use tokio::time::Instant;
use vector_gcp_codec::template::{Template, TemplateText};
use vector_gcp_component::{Machine, Meter, Options, Role, StatefulTransform};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Batch, Event, EventKind};
use vector_gcp_remap::{Condition, ConditionConfig};

use super::keys::{KeyHasher, Recent, recent};

/// The bucket that was used longest ago is forgotten, and begins anew with its next event.
const MAX_BUCKETS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// Decides which of a bucket's events go on.
pub trait Rule: Send + Sync + 'static {
    /// What is remembered of a bucket.
    type Bucket: Default + Send;
    /// What is remembered besides.
    type State: Default + Send;
    /// The events that it applies to. Others pass.
    const KINDS: &[EventKind];

    fn keeps(&self, event: &mut Event, bucket: Bucket<'_, Self>) -> bool;
}

/// An event's bucket, and what else a rule is given.
pub struct Bucket<'a, R: Rule + ?Sized> {
    /// `None` is that of the events which cannot fill the template in.
    pub name: Option<&'a str>,
    pub own: &'a mut R::Bucket,
    pub shared: &'a mut R::State,
    pub now: Instant,
    pub meter: &'a Meter,
}

struct Settings<R> {
    rule: R,
    template: Option<Template>,
    exclude: Option<Condition>,
}

struct Thinning<R>(Arc<Settings<R>>);

struct Thinner<R: Rule> {
    settings: Arc<Settings<R>>,
    hasher: KeyHasher,
    buckets: Recent<R::Bucket>,
    state: R::State,
    meter: Meter,
}

/// The transform that applies `rule` to the buckets which the template at `path` names.
pub fn load(
    options: &mut Options<'_>,
    rule: impl Rule,
    (path, template): (&str, Option<TemplateText>),
    exclude: Option<ConditionConfig>,
) -> Result<Role, Diagnostic> {
    let template = template.map(|text| options.template(path, &text)).transpose()?;
    let exclude = exclude.map(|config| options.condition("exclude", &config)).transpose()?;
    Ok(Role::Stateful(Box::new(Thinning(Arc::new(Settings { rule, template, exclude })))))
}

impl<R: Rule> StatefulTransform for Thinning<R> {
    fn machine(&self, meter: Meter) -> Box<dyn Machine> {
        Box::new(Thinner {
            settings: Arc::clone(&self.0),
            hasher: KeyHasher::default(),
            buckets: recent(MAX_BUCKETS),
            state: R::State::default(),
            meter,
        })
    }
}

impl<R: Rule> Machine for Thinner<R> {
    fn handle(&mut self, mut batch: Batch, now: Instant, emitted: &mut Vec<Batch>) {
        let Self { settings, hasher, buckets, state, meter } = self;
        let Settings { rule, template, exclude } = &**settings;
        let (before, mut buffer) = (batch.events.len(), Vec::new());
        batch.events.retain_mut(|event| {
            if !R::KINDS.contains(&event.kind()) || exclude.iter().any(|it| it.holds(event)) {
                return true;
            }
            let name = template.as_ref().and_then(|it| it.render(event, &mut buffer).ok());
            let own = buckets.get_or_insert_mut(hasher.of(name), R::Bucket::default);
            rule.keeps(event, Bucket { name, own, shared: state, now, meter })
        });
        meter.discard(before - batch.events.len(), true);
        emitted.push(batch);
    }
}
