//! Output is byte for byte what Vector printed for the same config and input.

use std::fs;

use crate::support::{Scratch, repository};

#[tokio::test]
async fn every_recorded_pipeline_matches() {
    let mut compared = 0;
    for case in fs::read_dir(repository("tests/vector-golden/pipelines")).unwrap() {
        let case = case.unwrap().path();
        let scratch = Scratch::new("");
        let mut process = scratch.spawn(&["-c", case.join("config.*").to_str().unwrap()]);
        process.feed(fs::read(case.join("input")).unwrap()).await;
        let expected = fs::read_to_string(case.join("expected")).unwrap();
        assert_eq!(process.finish().await.assert(0, &[]).stdout, expected, "{}", case.display());
        compared += 1;
    }
    assert!(compared >= 44);
}
