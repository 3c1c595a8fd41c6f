//! `graph` and `lineage`, which need neither credentials nor a network.

use serde_json::Value;

use super::{STDIN, console, examine, offline_pubsub};

fn config() -> String {
    let sink = offline_pubsub("on_failure = 'dead_letter'\ncredentials_path = 'absent.json'");
    [STDIN, &sink, &console("out.dead_letter")].concat()
}

#[tokio::test]
async fn a_graph_labels_named_outputs() {
    let dot = examine(&["graph", "-c"], &config()).await;
    dot.assert(0, &[]).shows(&[
        "digraph {\n  \"in\" [shape=\"trapezium\"]\n",
        "  \"in\" -> \"out\"\n",
        "  \"out\" -> \"print\" [label=\"dead_letter\"]\n}\n",
    ]);
    let mermaid = examine(&["graph", "--format=mermaid", "-c"], &config()).await;
    mermaid.assert(0, &[]).shows(&["n0[/\"in\"/]", "n0 --> n1", "n1 -->|\"dead_letter\"| n2"]);
}

#[tokio::test]
async fn lineage_names_a_fixed_topic_and_not_a_templated_one() {
    let outputs = async |config: String| {
        let ended = examine(&["lineage", "-c"], &config).await;
        serde_json::from_str::<Value>(&ended.assert(0, &[]).stdout).unwrap()["outputs"].take()
    };
    let fixed = outputs(config()).await;
    assert_eq!(fixed[0]["namespace"], "pubsub");
    assert_eq!(fixed[0]["name"], "topic:demo:logs");
    assert_eq!(outputs(config().replace("'logs'", "'logs-{{ app }}'")).await, Value::Array(vec![]));
}
