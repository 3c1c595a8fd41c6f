//! Holds drafts, edits and guards to the plain way: VRL's own compiler and runtime, over a tree.

use bytes::Bytes;
use fastrand::Rng;
use vector_gcp_event::{
    Event, EventKind, FieldPath, JsonLogs, LineLogs, OptionalPath, Position, SourceFields,
};
use vector_gcp_remap::{ConditionConfig, Program};
use vrl::{
    compiler::{
        Function, TargetValue, TimeZone,
        runtime::{Runtime, Terminate},
    },
    value,
    value::{Secrets, Value},
};

use crate::generate::Generator;

struct Pair {
    source: String,
    plain: vrl::compiler::Program,
    ours: Program,
}

impl Pair {
    fn compile(source: &str, library: &[Box<dyn Function>]) -> Option<Self> {
        match (
            vrl::compiler::compile(source, library),
            Program::compile(source, TimeZone::default()),
        ) {
            (Ok(plain), Ok(ours)) => {
                Some(Self { source: source.into(), plain: plain.program, ours })
            }
            (Err(_), Err(_)) => None,
            (_, ours) => panic!("only one way compiles:\n{source}\n{:?}", ours.err()),
        }
    }

    fn run_plain(&self, event: &Event) -> Result<(Value, TargetValue), Terminate> {
        let (value, metadata) = event.clone().into_parts();
        let mut target = TargetValue { value, metadata, secrets: Secrets::new() };
        let result = Runtime::default().resolve(&mut target, &self.plain, &TimeZone::default())?;
        Ok((result, target))
    }

    /// Runs it both ways, and says whether it finished.
    fn compare(&self, event: &mut Event) -> bool {
        let (before, place) = (event.clone().into_parts(), (event.kind(), event.position()));
        let case = format!("{}\non {before:?}", self.source);
        let (plain, ours) = (self.run_plain(event), self.ours.run(event));
        let expected_stop = plain
            .as_ref()
            .err()
            .map(|stop| (matches!(stop, Terminate::Abort(_)), stop.to_string()));
        let stop = ours.err().map(|stop| (stop.is_abort(), stop.to_string()));
        assert_eq!(stop, expected_stop, "{case}");

        let expected = plain.map_or(before, |(_, target)| (target.value, target.metadata));
        let mut json = Vec::new();
        event.write_json(|_| true, &mut vector_gcp_event::Capped::unlimited(&mut json));
        assert_eq!(
            String::from_utf8(json).unwrap(),
            serde_json::to_string(&expected.0).unwrap(),
            "{case}"
        );
        assert_eq!(event.clone().into_parts(), expected, "{case}");
        assert_eq!((event.kind(), event.position()), place);
        stop.is_none()
    }
}

/// One text in each form that an event can have.
fn forms(json: String) -> [Event; 3] {
    let mut fields = SourceFields::default();
    fields.add(&OptionalPath::field("host"), "added");
    fields.overwrite(&OptionalPath::field("c"), value!({"a": {"b": 1}}));
    let mut logs = JsonLogs::new(&fields, 0);
    logs.push(&json).unwrap();
    let decoded = logs.finish().next().unwrap();
    let tree = Event::tree(EventKind::Trace, decoded.value().into_owned(), value!({"a": [1]}));
    let (line, key) = (Bytes::from(json), FieldPath::field("message"));
    [decoded, tree, LineLogs::new(&line, &key, &fields).log(0..line.len()).at(Position::nth(7))]
}

#[test]
fn chains_of_programs_give_the_same_bytes_errors_and_aborts() {
    let (mut generator, library) = (Generator(Rng::with_seed(1)), vrl::stdlib::all());
    let programs: Vec<_> =
        (0..1200).filter_map(|_| Pair::compile(&generator.program(), &library)).collect();
    let (mut finished, mut stopped) = (0, 0);
    for chain in programs.windows(3) {
        for mut event in (0..2).flat_map(|_| forms(generator.event())) {
            for program in chain {
                *if program.compare(&mut event) { &mut finished } else { &mut stopped } += 1;
            }
        }
    }
    assert!(finished > 5000 && stopped > 2000, "{finished} finished and {stopped} stopped");
}

#[test]
fn conditions_give_the_same_answers() {
    let (mut generator, library) = (Generator(Rng::with_seed(2)), vrl::stdlib::all());
    let mut met = 0;
    for _ in 0..500 {
        let source = generator.test(2);
        // Those that change the event are refused.
        let Ok(condition) = ConditionConfig::Source(source.clone()).build(TimeZone::default())
        else {
            continue;
        };
        let pair = Pair::compile(&source, &library).unwrap();
        for event in (0..4).flat_map(|_| forms(generator.event())) {
            let expected = pair.run_plain(&event).map(|(result, _)| result == Value::Boolean(true));
            let answer = condition.check(&event).map_err(|stop| stop.to_string());
            assert_eq!(answer, expected.map_err(|stop| stop.to_string()), "{source}\non {event:?}");
            met += usize::from(answer == Ok(true));
        }
    }
    assert!(met > 1000, "{met}");
}

#[test]
fn every_example_of_the_standard_library_gives_the_same_result() {
    let library = vrl::stdlib::all();
    // Their results differ from run to run, or their examples need VRL's own files.
    let left_out = ["now", "random_", "uuid_v", "_proto"];
    let functions = library
        .iter()
        .filter(|function| !left_out.iter().any(|name| function.identifier().contains(name)));
    let mut compared = 0;
    for example in functions.flat_map(|function| function.examples()) {
        let source = format!("%result = {{\n{}\n}}", example.source);
        if !example.deterministic || example.skip || source.contains("now()") {
            continue;
        }
        let Some(pair) = Pair::compile(&source, &library) else { continue };
        let [mut event, ..] = forms(example.input.unwrap_or("{}").into());
        pair.compare(&mut event);
        compared += 1;
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn json_that_opens_a_program_is_read_as_vrl_reads_it() {
    let (mut generator, library) = (Generator(Rng::with_seed(3)), vrl::stdlib::all());
    let pair = Pair::compile(". = parse_json!(.message)\n%was = .a", &library).unwrap();
    let odd: [&[u8]; 12] = [
        br#"{"a":18446744073709551615}"#,
        br#"{"a":[-9223372036854775809,1e308,-0,-0.0,1.0]}"#,
        br#"{"a":1e999}"#,
        br#"{"a":"\ud83d\ude00\u0000\/"}"#,
        br#"{"a":"\ud83d"}"#,
        br#"{"a\n":1,"\u0061":2,"":3}"#,
        br#"{"a":{"b":1,"b":2},"a":{"c":1,"c":2}}"#,
        br#"{"$serde_json::private::RawValue":"1"}"#,
        br#" [{"a":1}]"#,
        br#"{"a":1} {}"#,
        b"{\"a\":\"\xff\"}",
        b"\xef\xbb\xbf{}\r\n",
    ];
    let damaged = (0..3000).map(|_| {
        let mut text = generator.event().into_bytes();
        let at = generator.0.usize(..text.len() * 2);
        text.get_mut(at).into_iter().for_each(|byte| *byte = generator.0.u8(..));
        text
    });
    for text in odd.map(<[u8]>::to_vec).into_iter().chain(damaged) {
        let fields =
            Value::Object([("message".into(), Value::Bytes(text.into()))].into_iter().collect());
        pair.compare(&mut Event::tree(EventKind::Log, fields, value!({"kept": true})));
    }
}
