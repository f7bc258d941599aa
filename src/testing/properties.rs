//! What must hold for any bytes at all. Property tests and `scripts/fuzz.sh` both drive these.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use serde_json::Value;

use crate::{
    activity::{Activity, ActivityId, CellHash, Layout, canonical},
    control::protocol,
    error::{Error, Refusal},
    http::routes::ROUTES,
    identity::{Caller, Digest, Id, Kind, Member},
    index::Index,
    passages::{Passage, Source, parse_graph, split},
    query::{Amount, Claims, Filter, List, View},
    reach::{self, Licences, Scope},
    reduce::{Admission, Span},
    search::{Corpus, Highlighter, Question, SegmentBuilder, Statistics, TextId, TextIndex},
    service::read::Cursor,
    store::{
        cipher::{LineCodec, StoreKey},
        lines::Lines,
    },
};

/// How often [`log`] has met a line that a page would copy without parsing.
static LAYOUTS_CHECKED: AtomicUsize = AtomicUsize::new(0);

/// The lines cover the file exactly, and whatever parses encodes stably, folds and lists in order.
pub fn log(file: &[u8]) {
    let mut lines = Lines::new("log", file, file.len() as u64);
    let mut rebuilt = Vec::<u8>::new();
    let mut index = Index::new("t", Admission::Hold);
    let shard = index.facts.add_shard("s");
    while let Some(line) = lines.next().unwrap() {
        assert_eq!(line.offset, rebuilt.len() as u64);
        rebuilt.extend(line.bytes.unwrap().iter().chain(line.has_newline.then_some(&b'\n')));
        if let Some(activity) = line.parse(&LineCodec::new(None, "")) {
            assert_eq!(
                Activity::parse(&canonical::encode(&activity).unwrap()).as_ref(),
                Ok(&activity)
            );
            if let Some(layout) = line.bytes.and_then(Layout::of) {
                LAYOUTS_CHECKED.fetch_add(1, Relaxed);
                let cell = serde_json::from_slice::<String>(layout.cell).unwrap();
                assert_eq!(Some(&cell), activity.object().map(|object| &object.cell));
            }
            index.apply(&activity.into(), Span { shard, offset: line.offset, len: 0, checksum: 0 });
        }
    }
    assert_eq!(rebuilt, file);
    while !index.finish_opening() {}

    let id = |text| Id::parse(text).unwrap();
    let member = Member { tenant: id("t"), subscription: id("s"), account: id("a") };
    let caller = Caller { member, kind: Kind::Person };
    let on_cell = Filter { cell: Some(CellHash::of("c").normal), ..Filter::default() };
    let view = View::new(&index, &caller);
    let everything = Filter::default();
    let listed = |list, filter| {
        let picked =
            view.next_batch(list, filter, None, Amount { entries: usize::MAX, bytes: usize::MAX });
        picked.entries.into_iter().map(|it| it.position).collect::<Vec<_>>()
    };
    let licensed =
        reach::govern(Licences { subscription: true, tenant: false }, Scope::Subscription);
    for list in [
        List::Published,
        List::Claims(Claims::All),
        List::Held,
        List::Pending,
        List::Flagged(licensed.unwrap()),
    ] {
        let all = listed(list, &everything);
        assert!(
            all.iter().rev().is_sorted()
                && listed(list, &on_cell).iter().all(|it| all.contains(it))
        );
    }
    assert!(listed(List::History, &on_cell).iter().rev().is_sorted());
}

/// Text survives the canonical encoding and sealing, with nothing left raw that Go escapes.
pub fn encoding(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let encoded = canonical::encode(&text).unwrap();
    assert_eq!(serde_json::from_slice::<String>(&encoded).unwrap(), text);
    assert!(
        !str::from_utf8(&encoded)
            .unwrap()
            .contains(|c| c < ' ' || "<>&\u{2028}\u{2029}".contains(c))
    );
    assert!(canonical::fits(&text, encoded.len()) && !canonical::fits(&text, encoded.len() - 1));

    let codec = LineCodec::new(StoreKey::parse(&[&[b'A'; 43][..], b"="].concat()).as_ref(), "log");
    assert_eq!(codec.decode(&codec.encode(bytes).unwrap()).unwrap(), bytes);
    assert_eq!(codec.decode(bytes).is_ok(), bytes.trim_ascii().is_empty());
}

/// A cursor that decodes encodes to the same place, and ids order as their text does.
pub fn cursor(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for cursor in [text.to_string(), base64_simd::URL_SAFE_NO_PAD.encode_to_string(bytes)] {
        if let Ok(decoded) = Cursor::decode(&cursor) {
            assert_eq!(Cursor::decode(&decoded.encode()).unwrap(), decoded);
        }
    }
    let (a, b) = text.split_once(' ').unwrap_or_default();
    let [a, b] = [a, b].map(|suffix| format!("mangrove:act:{suffix}"));
    assert_eq!(ActivityId::parse(&a).cmp(&ActivityId::parse(&b)), a.cmp(&b));
    assert_eq!(ActivityId::parse(&a).to_string(), a);
}

/// A request is understood, or gets a short 400. A control request gets a reply that fits.
pub fn request(body: &[u8]) {
    for decoder in ROUTES.iter().filter_map(|route| route.decoder) {
        match decoder.decode(body, Some(b"key")) {
            Ok(_) => assert!(serde_json::from_slice::<serde::de::IgnoredAny>(body).is_ok()),
            Err(error) => {
                assert!(matches!(error, Error::Refused(Refusal::Invalid(said)) if said.len() < 200))
            }
        }
    }
    if let Err(reply) = protocol::Request::parse(body) {
        assert!(reply.len() <= protocol::REPLY_BYTES);
        assert_eq!(serde_json::from_slice::<Value>(&reply).unwrap()["ok"], false);
    }
}

/// A text's passages are short, in order, and leave out nothing but white space. A search finds
/// each word of a passage, and can cut the passage to any length.
pub fn passages(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let mut graph = parse_graph(text);
    let mut builder = SegmentBuilder::default();
    let mut end = 0;
    let mut last_indexed = String::new();
    for (passage, indexed) in split(text, Source::Content) {
        let quote = match &passage {
            Passage::Text(excerpt) => {
                let range = excerpt.range();
                assert!(text[end..range.start].trim().is_empty() && !range.is_empty());
                end = range.end;
                Some(excerpt.quote(&text[range]))
            }
            Passage::Graph { number, .. } => {
                end = text.len();
                graph.as_mut().unwrap().take_quote(*number, |_, _| 1).map(|(_, quote)| quote)
            }
            Passage::Label => panic!("a text has no label"),
        };
        assert!(indexed.len() <= 3000);
        builder.add_passage(passage, &indexed);
        if let Some(quote) = quote {
            assert!(Highlighter::default().cut(&quote, bytes.len() % 300).len() <= 320);
        }
        last_indexed = indexed;
    }
    assert!(text[end..].trim().is_empty());

    let segments = vec![Arc::new(builder.finish())];
    let mut corpus = Corpus::new(Default::default());
    let id = TextId(Source::Content, Digest([0; 32]));
    corpus.add_text(id, Arc::new(TextIndex { segments, file_map: None }));
    let mut statistics = Statistics::new(Arc::new(Question::new(&last_indexed)));
    statistics.add(&mut corpus.readers[0]);
    for asked in 0..statistics.part_count() {
        statistics.check_match(&corpus.readers[0], asked);
    }
    assert_eq!(statistics.unmatched(), [""; 0]);
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        sample::Index,
        string::string_regex,
        test_runner::{Config, RngSeed, TestRunner},
    };

    /// Checks text of the right shape, and the same text with some bytes overwritten.
    fn holds(property: fn(&[u8]), shape: &str) {
        let config =
            Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let inputs = (string_regex(shape).unwrap(), vec(any::<(Index, u8)>(), 1..4));
        let check = |(text, edits): (String, Vec<(Index, u8)>)| {
            property(text.as_bytes());
            let mut bytes = (text + " ").into_bytes();
            edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            property(&bytes);
            Ok(())
        };
        TestRunner::new(config).run(&inputs, check).unwrap();
    }

    #[test]
    fn any_log_can_be_read() {
        let verb =
            "(Create|Update|Delete|Add|Remove|Announce|Accept|Reject|Flag|Follow|Block|Undo)";
        let address = "mangrove:(actor:[ab]:(person|service)|group:(subscription:s|tenant:t))";
        let line = format!(
            r#"\{{"id":"[1-5]","type":"{verb}","actor":"{address}","to":\[("{address}")?\],"object":\{{"id":"[1-5]","cell":"[cd]"\}},"target":"({address})?","inReplyTo":"[1-5]","published":"2020-01-01T00:00:0[0-3]Z","undoType":"{verb}"\}}"#
        );
        let signature =
            format!(r#""signature":\{{"alg":"ed25519","value":"{}"\}}"#, "A".repeat(88));
        let post = format!(
            r#"\{{"id":"[1-5]","type":"Create","actor":"{address}","to":\[("{address}")?\],"cc":\[\],"object":\{{"id":"[1-5]","type":"N","cell":"(c|\\"|\\\\|\]){{1,3}}"\}},"published":"2020-01-01T00:00:0[0-3]Z",{signature}\}}"#
        );
        holds(super::log, &format!("(({line}|{post})(\n|\r\n|\n\n)){{0,30}}({line})?"));
        assert!(super::LAYOUTS_CHECKED.load(super::Relaxed) > 1000);
    }

    #[test]
    fn any_text_can_be_encoded() {
        holds(super::encoding, r#"(?s)([<>&"\\\x00-\x1f\x7f\u2028\u2029]|.){0,40}"#);
    }

    #[test]
    fn any_text_can_be_split_and_searched() {
        let word = r#"([a-zA-Zé水]{1,9}|[0-9]{1,4}|\\(n|u00e7|ud83d)|[-.,;:|"{}T+\t ]|\. )"#;
        let line =
            format!(r#"((# |```|\{{"a":")?{word}{{0,60}}|a,b,c|1,2.5,x|---|,,)(\n|\r\n|\r|\n\n)"#);
        holds(super::passages, &format!("({line}){{0,60}}"));
        let fact = r#"("[a-z. ]{0,400}"|\{"content":"[a-z0-9,。 ]{0,1500}","timestamp":-?[1-9][0-9]{0,19}\})"#;
        let entity =
            format!(r#"\{{"name":"[ab]{{1,2}}","observations":\[({fact},){{0,6}}"x"\]\}}"#);
        let relation = r#"\{"from":"a","to":"[ab]","relationType":"[a-z ]{0,300}"\}"#;
        holds(
            super::passages,
            &format!(
                r#"\{{"entities":\[({entity},){{0,2}}{entity}\],"relations":\[({relation})?\]\}}"#
            ),
        );
    }

    #[test]
    fn any_cursor_can_be_decoded_or_refused() {
        let stamp =
            r"(0000|1970|9999)-(01-01|12-31)T(00|23):59:(59|60)(\.[0-9]{1,12})?(Z|[+-]23:59)";
        holds(
            super::cursor,
            &format!(r"{stamp} (mangrove:act:)?[0-9a-g]{{0,26}}\.|[01f]{{0,25}} [01fg]{{0,25}}"),
        );
    }

    #[test]
    fn any_request_can_be_read_or_refused() {
        let tuple =
            r#""tuple":\{"tenantId":"t","subsAccId":"s","role":"r","userAccId":"[a./]{0,3}"\}"#;
        let value = r#"(null|true|-?[0-9]{1,22}|1e999|"\PC{0,300}"|\[{1,3}\]{1,3}|\["a"\]|\{"(cell|size)":("c"|7)\})"#;
        holds(
            super::request,
            &format!(r#"\{{{tuple}(,"(as|to|object|limit|undo|cell|x)":{value}){{0,3}}\}}\n"#),
        );
    }
}
