//! Events as they wait in a Google sink's queue: encoded, with only their positions kept.

use std::sync::Arc;

use vector_gcp_component::{BufferConfig, Context, Inlet, Input, Packed};
use vector_gcp_event::{Event, Position};
use vector_gcp_sink::{Encoded, Writer};

pub(super) struct Load {
    pub encoded: Encoded,
    /// Of each record that was offered to the writer.
    pub positions: Vec<Position>,
}

/// The sink's queue, into which `writer` encodes.
pub(super) fn queue(
    context: &Context,
    buffer: BufferConfig,
    writer: Writer<Event>,
) -> (Arc<dyn Inlet>, Input<Load>) {
    Input::open(context, Some(buffer), move |events, ack| {
        let encoded = writer.encode(&events, &ack.sequence().state());
        let positions = events.iter().map(Event::position).collect();
        Packed { bytes: encoded.size(), load: Load { encoded, positions } }
    })
}
