//! The option reference: the config's schema as one page of Markdown.

use vector_gcp_component::Kind;

use super::{
    json,
    rows::{Row, groups},
};
use crate::catalog::CATALOG;

const INTRODUCTION: &str = "\
# Options

<!-- Printed by `vector-gcp generate-schema --format markdown` from the doc comments of the config types. -->

Options are shown with dots, as TOML allows: `batch.max_events = 100`. A **template** can hold an \
event's fields and strftime, as in `logs-{{ service }}-%Y`. An option that is required inside an \
optional table is needed only with that table.
";

struct Section {
    heading: String,
    /// 2 or 3.
    level: usize,
    summary: String,
    /// Each group is one option, followed by those in it.
    groups: Vec<Vec<Row>>,
}

pub fn page() -> String {
    let mut sections = sections();
    let shared = factor_out(&mut sections);
    let summary = "Tables that are the same in several places.".into();
    sections.push(Section {
        heading: "Shared tables".into(),
        level: 2,
        summary,
        groups: Vec::new(),
    });
    sections.extend(shared);

    let mut page = String::from(INTRODUCTION);
    for Section { heading, level, .. } in &sections {
        let separator = if *level == 2 { "\n- " } else { " · " };
        page += &format!("{separator}{}", link(heading));
    }
    page.push('\n');
    for Section { heading, level, summary, groups } in sections {
        page += &format!("\n{} {heading}\n", "#".repeat(level));
        if !summary.is_empty() {
            page += &format!("\n{summary}\n");
        }
        if !groups.is_empty() {
            page += "\n| Option | Type | Default | Meaning |\n|---|---|---|---|\n";
        }
        for Row { option, values, default, meaning } in
            groups.into_iter().flatten().filter(|row| !row.is_bare())
        {
            let cells = [format!("`{option}`"), values, default, meaning];
            page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
    }
    page
}

fn sections() -> Vec<Section> {
    let section = |heading: String, level, summary: String, schema| Section {
        heading,
        level,
        summary,
        groups: groups(&schema, ""),
    };
    let at_top = "These stand at the top of the config.";
    let mut sections = vec![section("Global options".into(), 2, at_top.into(), json::globals())];
    for kind in Kind::ALL {
        let summary = format!("Every table under `{}` has a `type`, and:", kind.section());
        sections.push(section(kind.heading(), 2, summary, json::common(kind)));
        sections.extend(CATALOG.types(kind).iter().map(|known| {
            section(format!("`{}` {kind}", known.name), 3, known.summary.into(), json::own(known))
        }));
    }
    let summary = "`vector-gcp test` runs each item of the list `tests` through the transforms.";
    let mut tests = section("Unit tests".into(), 2, summary.into(), json::test());
    tests
        .groups
        .iter_mut()
        .filter(|rows| rows[0].option == "input")
        .for_each(|rows| rows.truncate(1));
    sections.push(tests);
    sections
}

/// Moves each table that several sections have to a section of its own, and leaves links to it.
fn factor_out(sections: &mut [Section]) -> Vec<Section> {
    let all: Vec<_> = sections.iter().flat_map(|section| section.groups.clone()).collect();
    let mut shared: Vec<Section> = Vec::new();
    for section in sections {
        for rows in &mut section.groups {
            let uses = all.iter().filter(|other| other[1..] == rows[1..]).count();
            if rows.len() <= 2 || uses < 2 {
                continue;
            }
            let groups = vec![rows.split_off(1)];
            let at = shared.iter().position(|table| table.groups == groups).unwrap_or(shared.len());
            if at == shared.len() {
                let mut heading = format!("`{}`", rows[0].option);
                if shared.iter().any(|table| table.heading == heading) {
                    heading += &format!(" as in the {}", section.heading);
                }
                shared.push(Section { heading, level: 3, summary: String::new(), groups });
            }
            rows[0].values = format!("[{}](#{})", rows[0].values, anchor(&shared[at].heading));
        }
    }
    shared
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", anchor(heading))
}

/// The anchor that mdBook and GitHub give a heading.
fn anchor(heading: &str) -> String {
    heading.replace('`', "").replace(' ', "-").to_lowercase()
}
