//! What is derived from the catalog: `list`, `generate`, `generate-schema` and the reference.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};
use vector_gcp_config::Loader;

use super::execute;
use crate::support::{Scratch, repository};

async fn printed(args: &[&str]) -> String {
    execute(&Scratch::new(""), args).await.assert(0, &[]).stdout.clone()
}

async fn schema() -> jsonschema::Validator {
    let schema = serde_json::from_str(&printed(&["generate-schema"]).await).unwrap();
    jsonschema::validator_for(&schema).unwrap()
}

#[tokio::test]
async fn every_listed_type_has_an_example_that_validates_and_fits_the_schema() {
    let list = printed(&["list", "--format=json"]).await;
    let list: BTreeMap<String, Vec<String>> = serde_json::from_str(&list).unwrap();
    assert!(
        printed(&["list"]).await.contains("Transforms:\n- dedupe\n- exclusive_route\n- filter\n")
    );
    let schema = schema().await;
    for (section, name) in
        list.iter().flat_map(|(section, all)| all.iter().map(move |name| (section, name)))
    {
        let expression = match section.as_str() {
            "sources" => format!("{name}//console"),
            "transforms" => format!("stdin/{name}/console"),
            // A transform may emit either logs or metrics, so every sink can read one.
            _ => format!("stdin/remap/{name}"),
        };
        let scratch = Scratch::new("");
        for format in ["toml", "yaml", "json"] {
            let file = format!("generated.{format}");
            let generate = ["generate", &expression, "--format", format, "--file", &file];
            execute(&scratch, &generate).await.assert(0, &[]);
            execute(&scratch, &["validate", "--no-environment", "-d", &file]).await.assert(0, &[]);
        }
        schema.validate(&serde_json::from_str(&scratch.read("generated.json")).unwrap()).unwrap();
    }
}

#[tokio::test]
async fn generated_components_are_named_and_chained() {
    let args = ["generate", "-f", "--format=json", "a:stdin,demo_logs/route,b:filter/console"];
    let config: Value = serde_json::from_str(&printed(&args).await).unwrap();
    assert_eq!(config["transforms"]["transform0"]["inputs"], json!(["a", "source1"]));
    assert_eq!(config["transforms"]["b"]["inputs"], json!(["transform0.*"]));
    assert_eq!(config["sinks"]["sink0"]["inputs"], json!(["b"]));
    assert_eq!(config.get("data_dir"), None);
}

#[tokio::test]
async fn generate_refuses_an_unknown_type_and_an_existing_file() {
    let scratch = Scratch::new("# mine");
    execute(&scratch, &["generate", "stdn"]).await.assert(70, &["did you mean `stdin`?"]);
    let onto_mine = execute(&scratch, &["generate", "stdin", "--file", "pipeline.toml"]).await;
    onto_mine.assert(70, &["cannot write pipeline.toml"]);
    assert!(scratch.read("pipeline.toml").ends_with("# mine"));
}

#[tokio::test]
async fn the_schema_accepts_the_recorded_configs_and_refuses_a_misspelt_key() {
    let schema = schema().await;
    for case in fs::read_dir(repository("tests/vector-golden/pipelines")).unwrap() {
        let path = case.unwrap().path().join("config.*");
        let loader = Loader { files: vec![(path.clone(), None)], ..Loader::default() };
        let config: Value = loader.load().unwrap().parse().unwrap();
        schema.validate(&config).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
    assert!(
        !schema.is_valid(&json!({ "sources": { "in": { "type": "stdin", "host_kye": "h" } } }))
    );
}

#[tokio::test]
async fn the_option_reference_is_fresh_and_explains_every_option() {
    let page = printed(&["generate-schema", "--format=markdown"]).await;
    let unexplained: Vec<_> = page.lines().filter(|line| line.ends_with("|  |")).collect();
    assert!(unexplained.is_empty(), "these need a doc comment: {unexplained:#?}");
    assert!(
        page == fs::read_to_string(repository("website-docs/src/options.md")).unwrap(),
        "the option reference is stale. Refresh it:\n  \
         cargo run -- generate-schema --format markdown > website-docs/src/options.md"
    );
}

#[tokio::test]
async fn completions_know_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(printed(&["completion", shell]).await.contains("generate-schema"), "{shell}");
    }
}
