//! VRL on events and files that are out of the ordinary.

use crate::{pipelines::TEXT_IN, support::Scratch};

const XML: &str = "
    [transforms.xml]
    type = 'remap'
    inputs = ['in']
    source = '.message = parse_xml!(.message)'
    drop_on_error = true
    reroute_dropped = true\n";

fn console(inputs: &str, encoding: &str) -> String {
    format!("[sinks.out]\ntype = 'console'\ninputs = {inputs}\nencoding = {{ {encoding} }}\n")
}

fn nested_tags(levels: usize) -> String {
    "<a>".repeat(levels) + &"</a>".repeat(levels)
}

#[tokio::test]
async fn events_that_break_a_function_are_dropped_and_the_rest_go_on() {
    let filter = "[transforms.keep]\ntype = 'filter'\ninputs = ['xml.dropped']
        condition = '(parse_xml(.message) ?? null) == null'\n";
    let encoding = "codec = 'csv', csv.fields = ['message.a', 'metadata.dropped.message']";
    let config = [TEXT_IN, XML, filter, &console("['xml', 'keep']", encoding)].concat();
    let input = format!("{}\n{}<a>sound</a>\n", nested_tags(20_000), "<a><!----></a>\n".repeat(50));
    let ended = Scratch::new(&config).run(input).await;
    ended.assert(0, &["more than 127 levels deep"]);
    let count = |text| ended.stdout.matches(text).count();
    assert_eq!([count("levels deep"), count("cannot handle"), count("sound,")], [1, 50, 1]);
    ended.assert(0, &["lines like: panicked"]);
}

#[tokio::test]
async fn a_config_test_sees_the_same_error() {
    let test = format!(
        "[[tests]]\nname = 'deep'\ninput = {{ insert_at = 'xml', value = '{}' }}
        [[tests.outputs]]\nextract_from = 'xml.dropped'
        conditions = ['contains!(.metadata.dropped.message, \"127 levels\")']",
        nested_tags(20_000)
    );
    let scratch = Scratch::new(&[TEXT_IN, XML, &test].concat());
    scratch.spawn(&["test", "pipeline.toml"]).finish().await.assert(0, &[]);
}

#[tokio::test]
async fn a_program_saved_on_windows_is_read() {
    let remap = "[transforms.set]\ntype = 'remap'\ninputs = ['in']\nfile = 'set.vrl'\n";
    let scratch = Scratch::new(&[TEXT_IN, remap, &console("['set']", "codec = 'text'")].concat());
    let text = "\u{feff}x = \"é\"\r\n.message = x\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()]
    {
        scratch.write("set.vrl", bytes);
        assert_eq!(scratch.run("a\n").await.assert(0, &[]).stdout, "é\n");
    }
    scratch.write("set.vrl", b".message = \"\xe9\"");
    scratch.run("").await.assert(78, &["cannot read set.vrl: it is not valid UTF-8"]);
}
