use itertools::Itertools;

use super::*;

fn texts(text: &str) -> Vec<String> {
    split(text, Source::Content).map(|(_, text)| text).collect()
}

/// The lines that the passage with `needle` stands under.
fn context(text: &str, needle: &str) -> String {
    let found = split(text, Source::File).find(|(_, text)| text.contains(needle));
    found.unwrap().0.context().to_owned()
}

fn rows(separator: &str) -> String {
    (100..300)
        .map(|number| format!("MG-{number},clay,5.{number}\n").replace(',', separator))
        .join("")
}

fn prose(sentences: usize) -> String {
    (0..sentences).map(|number| format!("Plot {number}, by the river, needs lime.")).join(" ")
}

#[test]
fn prose_is_cut_at_its_best_seams() {
    let paragraphs = [prose(20), prose(33), prose(18)];
    assert_eq!(texts(&paragraphs.join("\n\n")), paragraphs);
    let wrapped = prose(200).replace("by the", "by\nthe");
    for text in [prose(200), wrapped, "东边的水稻需要在三月灌溉。".repeat(200)] {
        for passage in texts(&text) {
            assert!(passage.ends_with(['.', '。']) && passage.len() <= 1250, "{passage}");
        }
    }
    assert_eq!(texts("# A\n\nshort\n\n# B\n\nnote\n"), ["# A\n\nshort\n\n# B\n\nnote"]);
}

#[test]
fn a_passage_stands_under_its_headings() {
    let long = prose(60);
    let text = format!(
        "# Farm\n\n## Barn\n\n{long} hay\n\n```sh\n# comment\n```\n~~~\n# too\n~~~\n{long} straw\n\n\
         ## Well\n\n{long} water\n\nShed\n====\n\n{long} tools"
    );
    assert_eq!(context(&text, "hay"), "# Farm\n## Barn\n");
    assert_eq!(context(&text, "straw"), "# Farm\n## Barn\n");
    assert_eq!(context(&text, "## Well"), "# Farm\n");
    assert_eq!(context(&text, "water"), "# Farm\n## Well\n");
    assert_eq!(context(&text, "tools"), "Shed\n");
}

#[test]
fn a_row_stands_under_its_header() {
    let header = "sample,soil,ph\n";
    for separator in [",", ";", "\t", " | ", ", "] {
        let header = header.replace(',', separator);
        for title in ["", "Soil survey\n\n", "Survey, 2026\n", "Survey,,\n,,\n"] {
            let text = title.replace(",,", &separator.repeat(2)) + &header + &rows(separator);
            assert_eq!(context(&text, "MG-250"), header, "{text:.60}");
        }
    }
    let rows = rows(",");
    for (text, expected) in [
        (format!("{header}{}", rows.replace('\n', "\n,,\n\n")), header),
        (format!("{header}{}", rows.replace("clay", "\"wet,\n\nred \"\"clay\"\"\"")), header),
        (format!("{header}{}", rows.replace("MG-2", "Block B\nMG-2")), header),
        (format!("site,Lavras\nyear,2026\nby,Ana\n{header}{rows}"), header),
        (format!("a,b,c\n{}\n{header}{rows}", rows.replace("MG", "SP")), header),
        (format!("a,b,c,d,e\n{rows}"), "a,b,c,d,e\n"),
        (
            format!("a,b,c\nx,3/4\",1\n{}\n# B\n{header}{rows}", rows.replace("MG", "SP")),
            "# B\nsample,soil,ph\n",
        ),
        (
            format!("Strains;2026;\na;b;c\n{}", rows.replace(",5.", ";x").replace(',', ";")),
            "a;b;c\n",
        ),
        (format!("Strains,by site\n{header}{}", rows.replace(",5.", ",x")), header),
        (
            format!("{header}{}", rows.replace("MG-200", "n/a,lost,in transit,sorry\nMG-200")),
            header,
        ),
        (format!("{header}{}", rows.replace("MG-200", "\nlost,none,none\nMG-200")), header),
        (format!("{header}{}", rows.replace("MG-200", "# redone\nMG-200")), header),
        (format!("{header}{rows}").replace('\n', ",,,,\n"), "sample,soil,ph,,,,\n"),
        (format!("# {header}{rows}"), "# sample,soil,ph\n"),
        (format!("a,b,\"c\n(mg)\"\n{rows}"), "a,b,\"c\n(mg)\"\n"),
        (format!(",soil,ph\n{rows}"), ",soil,ph\n"),
        (format!("# Soil\n|a|b|c|\n|-|-|-|\n{}", rows.replace(',', "|")), "# Soil\n|a|b|c|\n"),
        (format!("{header}A,b,1\n\n{} MG-250", prose(99)), ""),
        ((100..300).map(|number| format!("Rice MG-{number} 9,90\n")).join(""), ""),
    ] {
        assert_eq!(context(&text, "MG-250"), expected, "{text:.80}");
    }
}

#[test]
fn a_text_is_split_alike_however_it_was_saved() {
    let text = format!("# Soil\n\n{}\n\nsample,soil,ph\n{}", prose(90), rows(","));
    assert_eq!(texts(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), texts(&text));
    assert_eq!(context(&text.replace('\n', "\r"), "MG-250"), "# Soil\nsample,soil,ph\n");
}

#[test]
fn json_is_cut_between_objects_and_never_within_an_escape() {
    let object = r#"{"id":1,"note":"Wet. Red, \"heavy\" clay"}"#;
    for separator in ["\n", ","] {
        for passage in texts(&[object; 99].join(separator)) {
            assert!(passage.starts_with('{') && passage.trim_end_matches(',').ends_with('}'));
        }
    }
    for escape in [r"\u6c34", r"\ud83d\udd25", r"word\nword "] {
        let passages = texts(&format!(r#"{{"a":"{}"}}"#, escape.repeat(999)));
        assert!(passages.len() > 3 && !passages.concat().contains('\\'), "{escape}");
    }
}

#[test]
fn a_graph_keeps_all_that_was_written_but_its_bookkeeping() {
    let graph = r#"{"entities":[{"name":"Hill","entityType":"plot","createdAt":1,"locatedAt":4.5,
        "observations":["cl\u0061y",{"content":"wet","timestamp":2,"sourceSessionId":"s","by":"Ana"}]},
        {"name":"Well","observations":null}],"relations":[{"from":"Hill","to":"Well","relationType":"has"}],"season":"dry"}"#;
    let expected = [
        "Hill (plot)\nclay\nwet, by: \"Ana\"\nlocatedAt: 4.5\nHill has Well",
        "Well\nHill has Well",
        "season: \"dry\"\n",
        "Hill has Well\n",
    ];
    assert_eq!(texts(graph), expected);
    assert_eq!(texts(&format!("```json\n{graph}\n```")), expected);
    assert_eq!(texts(&graph[..30]), [&graph[..30]]);
}
