//! Configs that Google takes, and that then do not do what was meant.

use crate::{
    pipelines::{TEXT_IN, to_tasks},
    support::Scratch,
};

async fn warns(config: &str, text: &str) -> bool {
    let scratch = Scratch::new(config);
    let ended = scratch.spawn(&["validate", "--no-environment", "pipeline.toml"]).finish().await;
    ended.assert(0, &[]);
    ended.stdout.contains(text) || ended.stderr.contains(text)
}

#[tokio::test]
async fn an_audience_that_would_hold_fields_or_a_query_is_warned_of() {
    for (url, more, expected) in [
        ("https://worker.test/{{ id }}", "", true),
        ("https://worker.test/?a=b", "", true),
        ("https://worker.test/hooks", "", false),
        ("https://worker.test/{{ id }}", "http.oidc_token.audience = 'worker'", false),
        ("https://w-1.us-east1.run.app/{{ id }}?a=b", "", false),
    ] {
        let options = format!(
            "http.url = '{url}'\nhttp.oidc_token.service_account_email = 'a@b.test'\n{more}"
        );
        let config = to_tasks("127.0.0.1:1", &options);
        assert_eq!(warns(&config, "without `audience`").await, expected, "{options}");
    }
}

#[tokio::test]
async fn ordering_within_regions_on_the_global_endpoint_is_warned_of() {
    let (key, regions) =
        ("ordering_key = 'k'", "create_topic.allowed_persistence_regions = ['us-east1']");
    for (options, expected) in [
        (&[key, regions][..], true),
        (&[key, regions, "endpoint = 'https://pubsub.googleapis.com'"], true),
        (&[key, regions, "endpoint = 'https://us-east1-pubsub.googleapis.com'"], false),
        (&[key], false),
        (&[regions], false),
    ] {
        let config = format!(
            "{TEXT_IN}[sinks.out]\ntype = 'gcp_pubsub'\ninputs = ['in']\nproject = 'demo'
            topic = 'logs'\nencoding.codec = 'text'\n{}",
            options.join("\n")
        );
        assert_eq!(warns(&config, "global endpoint").await, expected, "{options:?}");
    }
}
