//! How the log is limited.

use crate::{
    pipelines::{TEXT_IN, lines},
    support::Scratch,
};

fn remaps(programs: &[(&str, &str)]) -> String {
    let remap = |(id, source): &(&str, &str)| {
        format!("[transforms.{id}]\ntype = 'remap'\ninputs = ['in']\nsource = '''{source}'''\n")
    };
    let ids: Vec<_> = programs.iter().map(|(id, _)| id).collect();
    let sink = format!("[sinks.out]\ntype = 'console'\ninputs = {ids:?}\nencoding.codec = 'text'");
    TEXT_IN.to_owned() + &programs.iter().map(remap).collect::<String>() + &sink
}

#[tokio::test]
async fn each_component_has_its_own_limit_and_says_what_it_suppressed() {
    let failing = "assert!(false)";
    let scratch = Scratch::new(&remaps(&[("one", failing), ("two", failing)]));
    let mut process = scratch.spawn(&["-c", "pipeline.toml", "-i", "3600"]);
    process.feed(lines(0..50)).await;
    let ended = process.finish().await;
    for id in ["{id=one}", "{id=two}"] {
        let own = ended.stderr.lines().filter(|line| line.contains(id));
        let (notices, others): (Vec<_>, Vec<_>) = own.partition(|line| line.contains("suppress"));
        assert_eq!((others.len(), notices.len()), (20, 2), "{}", ended.stderr);
        assert!(notices[0].contains("suppressing further lines like: "), "{}", notices[0]);
        assert!(notices[1].contains("suppressed 30 lines like: "), "{}", notices[1]);
    }
}

#[tokio::test]
async fn each_call_of_log_keeps_to_its_own_rate() {
    let program = r#"
        log("every", rate_limit_secs: 0)
        log("hourly", rate_limit_secs: 3600)
        log("daily", rate_limit_secs: 86400)"#;
    let ended = Scratch::new(&remaps(&[("one", program)])).run(lines(0..50)).await;
    ended.assert(0, &["suppressed 49 lines like: hourly", "suppressed 49 lines like: daily"]);
    let count = |word| ended.stderr.matches(&format!("}}: {word}")).count();
    assert_eq!(["every", "hourly", "daily"].map(count), [50, 1, 1]);
}

#[tokio::test]
async fn the_count_comes_though_no_line_follows() {
    let scratch = Scratch::new(&remaps(&[("one", "log(\"again\")")]));
    let mut running = scratch.start();
    running.feed(lines(0..50)).await;
    running.logs("suppressed ").await;
    running.finish().await.assert(0, &[]);
}
