//! What the pipeline remembers of a running component, and how it is matched to a new config.

use std::{collections::BTreeSet, sync::Arc};

use tokio_util::sync::CancellationToken;
use vector_gcp_component::{Claim, Inlet, Kind, Resources, RunKind, Shutdown, WeakOutput};

use crate::Component;

/// A source, a stateful transform or a sink that has been started.
pub(crate) struct Live {
    pub identity: Identity,
    pub shutdown: Shutdown,
    pub inheritance: Resources,
    pub output: WeakOutput,
    /// Let go once every source has stopped reading, which ends the component's input.
    pub inlet: Option<Arc<dyn Inlet>>,
    /// Whether its senders would send again what it does not deliver.
    pub can_be_abandoned: bool,
    /// Drops its task where it stands.
    pub abandon: CancellationToken,
}

/// What a reload compares.
#[derive(Clone)]
pub(crate) struct Identity {
    pub id: String,
    pub kind: Kind,
    type_name: &'static str,
    digest: u64,
    claim: Option<Claim>,
    inputs: BTreeSet<String>,
    /// Sinks behave differently in a service.
    run: Option<RunKind>,
}

impl Identity {
    pub fn of(component: &Component, run: RunKind) -> Self {
        Self {
            id: component.id.clone(),
            kind: component.kind,
            type_name: component.type_name,
            digest: component.digest,
            claim: component.claim(),
            inputs: component.inputs.iter().map(|port| port.name.clone()).collect(),
            run: (component.kind == Kind::Sink).then_some(run),
        }
    }

    fn has_type_of(&self, other: &Self) -> bool {
        (self.kind, self.type_name) == (other.kind, other.type_name)
    }

    /// Whether the two have the same id and type.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.has_type_of(earlier) && self.id == earlier.id
    }

    /// Whether the two have the same type and get the same events, under different ids.
    pub fn renames(&self, earlier: &Self) -> bool {
        self.has_type_of(earlier)
            && match self.kind {
                Kind::Source => self.claim.is_some() && self.claim == earlier.claim,
                Kind::Transform | Kind::Sink => self.inputs == earlier.inputs,
            }
    }
}

impl Live {
    /// Whether it can go on as `next`, connected anew.
    pub fn can_stay_as(&self, next: &Identity) -> bool {
        let own = &self.identity;
        let has_input = own.kind == Kind::Source || self.inlet.is_some();
        next.continues(own) && (own.digest, own.run) == (next.digest, next.run) && has_input
    }
}
