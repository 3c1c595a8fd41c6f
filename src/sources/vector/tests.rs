use bytes::Bytes;
use prost::encoding::encode_varint;
use vector_gcp_event::{Event, EventKind, LogSchema};

use super::events::{self, Namespace};
use vector_gcp_net::http::limits;

fn field(number: u64, content: &[u8]) -> Vec<u8> {
    let mut field = Vec::new();
    encode_varint(number << 3 | 2, &mut field);
    encode_varint(content.len() as u64, &mut field);
    [&field, content].concat()
}

/// A request with one log whose root is this `Value`.
fn log(value: &[u8]) -> Vec<u8> {
    field(1, &field(1, &field(2, value)))
}

fn decode(request: Vec<u8>) -> Result<Vec<Event>, String> {
    let namespace = Namespace::new(false, &LogSchema::default());
    let mut all = Vec::new();
    for piece in events::cut(&Bytes::from(request)).map_err(|refusal| refusal.to_string())? {
        all.extend(namespace.decode(&piece).map_err(|refusal| refusal.to_string())?);
    }
    Ok(all)
}

#[test]
fn what_would_crash_vector_is_refused_by_name() {
    let nan = [&[5 << 3 | 1][..], &f64::NAN.to_le_bytes()].concat();
    let far_future = field(2, &[8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]);
    let unpaired_sketch = field(15, &field(1, &field(6, &[2])));
    for (request, reason) in [
        (log(&nan), "NaN"),
        (log(&far_future), "timestamp is out of range"),
        (field(1, &[]), "neither a log"),
        (field(1, &field(2, &[])), "without a sound value"),
        (field(1, &field(2, &unpaired_sketch)), "without a sound value"),
        (vec![10, 5, 1], "not valid protobuf"),
    ] {
        let error = decode([log(&[]), request].concat()).unwrap_err();
        assert!(error.starts_with("event 2 is") && error.contains(reason), "{error}");
    }
}

#[test]
fn nesting_and_the_number_of_values_are_limited() {
    let nested = |depth| log(&(0..depth).fold(vec![], |inner, _| field(8, &field(1, &inner))));
    assert!(decode(nested(limits::DEPTH)).is_ok());
    assert!(decode(nested(limits::DEPTH + 1)).unwrap_err().contains("levels deep"));
    let nulls = field(8, &field(1, &[]).repeat(limits::VALUES));
    assert!(decode(log(&nulls)).unwrap_err().contains("values"));
    assert!(decode(field(1, &[]).repeat(limits::EVENTS + 1)).unwrap_err().contains("events"));
}

#[test]
fn a_trace_keeps_its_fields_and_its_old_metadata() {
    let entry = field(1, &[field(1, b"span"), field(2, &field(1, b"a"))].concat());
    let trace = [entry.clone(), field(2, &field(7, &entry))].concat();
    let events = decode(field(1, &field(3, &trace))).unwrap();
    assert_eq!(events[0].kind(), EventKind::Trace);
    assert_eq!(events[0].value(), events[0].metadata());
    assert_eq!(events[0].value().to_string_lossy(), r#"{"span":"a"}"#);
}

#[test]
fn no_damage_to_a_recorded_request_causes_a_panic() {
    let pattern = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vector-golden/wire/*.pb");
    let read = |path: glob::GlobResult| std::fs::read(path.unwrap()).unwrap();
    let recorded: Vec<_> = glob::glob(pattern).unwrap().map(read).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let mut request = random.choice(&recorded).unwrap().clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..request.len());
            match random.u8(..16) {
                0 => request.truncate(at + 1),
                1 => request.insert(at, random.u8(..)),
                2..6 => request[at] ^= 1 << random.u8(..8),
                _ => request[at] = random.u8(..),
            }
        }
        match decode(request) {
            Ok(events) => {
                let texts = events.iter().filter_map(Event::as_metric).map(ToString::to_string);
                assert!(texts.into_iter().all(|text| !text.is_empty()));
                accepted += 1;
            }
            Err(_) => refused += 1,
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}
