//! Output is byte for byte what Vector printed for the same config and input, but for
//! [`DIFFERENCES`].

use std::fs;

use crate::support::{Scratch, repository};

/// Where we differ on purpose: the case, what Vector printed, and what we print in its place.
const DIFFERENCES: [(&str, &str, &str); 1] = [
    // Vector leaves a row's first column unquoted if the row before it ended unquoted.
    ("csv-tabs-escaped-quotes", "\n\t007\t", "\n\"\"\t007\t"),
];

#[tokio::test]
async fn every_recorded_pipeline_matches() {
    let mut compared = 0;
    for case in fs::read_dir(repository("tests/vector-golden/pipelines")).unwrap() {
        let case = case.unwrap().path();
        let scratch = Scratch::new("");
        if let Ok(table) = fs::read(case.join("table.csv")) {
            scratch.write("table.csv", table);
        }
        let mut process = scratch.spawn(&["-c", case.join("config.*").to_str().unwrap()]);
        process.feed(fs::read(case.join("input")).unwrap()).await;
        let mut expected = fs::read_to_string(case.join("expected")).unwrap();
        for (_, theirs, ours) in DIFFERENCES.iter().filter(|(name, ..)| case.ends_with(name)) {
            assert_eq!(expected.matches(theirs).count(), 1);
            expected = expected.replace(theirs, ours);
        }
        assert_eq!(process.finish().await.assert(0, &[]).stdout, expected, "{}", case.display());
        compared += 1;
    }
    assert!(compared >= 44);
}
