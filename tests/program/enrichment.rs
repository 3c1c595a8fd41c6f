//! Enrichment tables, from files as people save them, and through a reload.

use rustix::process::Signal;

use crate::support::Scratch;

const TABLE: &str = "type = 'file'\nfile.path = 't.csv'\nschema.n = 'integer'";
const LOOKUP: &str = r#"get_enrichment_table_record!("t", {"k": .message}).n"#;

fn scratch(table: &str, transform: &str) -> Scratch {
    Scratch::new(&format!(
        "[enrichment_tables.t]\n{table}\n[sources.in]\ntype = 'stdin'\n\
         [transforms.it]\ninputs = ['in']\n{transform}\n\
         [sinks.out]\ntype = 'console'\ninputs = ['it']\nencoding.codec = 'text'"
    ))
}

fn remap(table: &str) -> Scratch {
    scratch(table, &format!("type = 'remap'\nsource = '.message = {LOOKUP}'"))
}

#[tokio::test]
async fn a_table_gives_the_same_rows_however_it_was_saved() {
    let utf16 = "\u{feff}k,n\r\né,7\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = ["k,n\né,7", "\u{feff}k,n\r\né,7\r\n", "\n\"k\",n,,\n,,,\n\né, 7 ,,\n \n"];
    for file in texts.map(Vec::from).into_iter().chain([utf16]) {
        let scratch = remap(TABLE);
        scratch.write("t.csv", file);
        assert_eq!(scratch.run("é\n").await.assert(0, &[]).stdout, "7\n");
    }
}

#[tokio::test]
async fn a_table_that_cannot_be_used_says_where_and_why() {
    for (file, problem) in [
        (&b"k,n\r\n\r\na,1\r\nb,x\r\n"[..], "line 4 of the table has \"x\" in `n`"),
        (b"k,n\na,1\n\nb,2,3\n", "line 4 of the table has 3 fields"),
        (b"k,n\n\xe9,1\n", "line 2 of the table is not UTF-8"),
        (b"k,n,k\n", "two columns named `k`"),
        (b"k;n\na;1\n", "check its `delimiter`"),
    ] {
        let scratch = remap(TABLE);
        scratch.write("t.csv", file);
        scratch.run("").await.assert(78, &[problem]);
    }
    remap("type = 'geoip'\npath = 'x'")
        .run("")
        .await
        .assert(78, &["`geoip`", "toml:3", "in front"]);
    let absent = remap(TABLE);
    absent.run("").await.assert(78, &["cannot read t.csv", "toml:4"]);
    absent.spawn(&["validate", "--no-environment", "pipeline.toml"]).finish().await.assert(0, &[]);
}

#[tokio::test]
async fn a_reload_reads_the_file_again_also_for_a_transform_that_has_state() {
    let sample = format!("type = 'sample'\nrate = 1000\nexclude = '{LOOKUP} == 1'");
    let scratch = scratch(TABLE, &sample);
    scratch.write("t.csv", "k,n\nfirst,0\nold,1\nnew,0\n");
    let mut process = scratch.start();
    process.feed("first\nnew\nold\n").await;
    process.prints("old\n").await;
    scratch.write("t.csv", "k,n\nfirst,0\nold,0\nnew,1\n");
    process.signal(Signal::HUP);
    process.logs("eloaded").await;
    process.feed("first\nold\nnew\n").await;
    assert_eq!(process.finish().await.assert(0, &[]).stdout, "first\nold\nfirst\nnew\n");
}
