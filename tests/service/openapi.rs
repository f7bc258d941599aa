//! `.specs/openapi.json` against the real service.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const SPEC: &str = include_str!("../../.specs/openapi.json");

/// The ids and the digest in the examples.
const EXAMPLE_POST: [&str; 2] =
    ["mangrove:act:31b1dd597edde87f8f6f1f08", "mangrove:obj:1972a0602be03e6d02e1fa9d"];
const JSON: &str = "content/application~1json";

struct Spec {
    document: Value,
    /// Every field of every reply so far.
    seen: BTreeSet<String>,
}

fn operation(route: &str) -> String {
    format!("/paths/~1internal~1v1~1{}/post", route.replace('/', "~1"))
}

fn visit(value: &mut Value, each: &mut impl FnMut(&mut serde_json::Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, each)),
        Value::Object(fields) => {
            each(fields);
            fields.values_mut().for_each(|field| visit(field, each));
        }
        _ => {}
    }
}

fn keys(object: &Value) -> impl Iterator<Item = String> {
    object.as_object().into_iter().flat_map(|object| object.keys().cloned())
}

impl Spec {
    /// With every object closed, so that an undocumented field is drift too.
    fn load() -> Self {
        let mut document: Value = SPEC.parse().unwrap();
        visit(&mut document, &mut |schema| {
            if schema.contains_key("properties") {
                schema.insert("additionalProperties".into(), false.into());
            }
        });
        Self { document, seen: BTreeSet::new() }
    }

    #[track_caller]
    fn at(&self, pointer: &str) -> &Value {
        self.document.pointer(pointer).unwrap_or_else(|| panic!("{pointer} is not documented"))
    }

    /// `media` points at a schema and its example.
    fn validate(&self, media: &str, value: &Value) {
        let mut schemas = boon::Schemas::new();
        let mut compiler = boon::Compiler::new();
        compiler.add_resource("urn:spec", self.document.clone()).unwrap();
        let schema = compiler.compile(&format!("urn:spec#{media}/schema"), &mut schemas).unwrap();
        for value in [value, self.at(&format!("{media}/example"))] {
            schemas.validate(value, schema).unwrap_or_else(|error| panic!("{media}: {error:#}"));
        }
    }

    fn check(&mut self, route: &str, reply: Reply, status: u16) -> Value {
        assert_eq!(reply.status, status, "{route}: {:.300}", reply.text());
        let response = format!("{}/responses/{status}", operation(route));
        let response =
            self.at(&response)["$ref"].as_str().map_or(response.clone(), |it| it[1..].to_owned());
        let response_object = self.at(&response);
        assert!(keys(&response_object["headers"]).all(|name| reply.header(&name).is_some()));
        let content_type = reply.header("content-type").unwrap();
        assert!(keys(&response_object["content"]).eq([content_type]));
        if content_type != "application/json" {
            return Value::Null;
        }
        let mut body = reply.json();
        self.validate(&format!("{response}/{JSON}"), &body);
        visit(&mut body, &mut |object| self.seen.extend(object.keys().cloned()));
        body
    }

    fn example(&self, route: &str) -> Value {
        self.at(&format!("{}/requestBody/{JSON}/example", operation(route))).clone()
    }

    fn request_fields(&self, route: &str) -> BTreeSet<String> {
        keys(self.at(&format!("{}/requestBody/{JSON}/schema/properties", operation(route))))
            .collect()
    }
}

/// A unit test beside the route table looks for what the service has and the document lacks.
#[test]
fn the_service_reads_every_documented_field() {
    let w = World::started(false);
    let spec = Spec::load();
    let routes = JSON_ROUTES.into_iter().chain(["blob"]);
    let paths = routes.map(|route| format!("/internal/v1/{route}")).chain(["/healthz".into()]);
    assert_eq!(keys(spec.at("/paths")).collect::<BTreeSet<_>>(), paths.collect());
    assert_eq!(spec.at("/info/version"), env!("CARGO_PKG_VERSION"));

    // No field takes a fraction, so a 400 that names one shows that the route reads it.
    for route in JSON_ROUTES {
        for field in spec.request_fields(route) {
            let body = merged(spec.example(route), json!({ &field: 0.5 }));
            let refusal = w.post(route, body.to_string()).refused(400);
            assert!(refusal.contains(&format!("`{field}` must be a")), "{route}: {refusal}");
        }
    }
}

/// The Go service matched names in any case, so its callers may send `Undo` or `objectID`.
#[test]
fn a_field_in_another_case_is_never_ignored() {
    let w = World::started(false);
    let spec = Spec::load();
    let inner =
        |name: &str| keys(spec.at(&format!("/components/schemas/{name}/properties"))).collect();
    let objects = JSON_ROUTES.map(|route| (route, "", spec.request_fields(route)));
    let nested = [("timeline", "/tuple", inner("Tuple")), ("publish", "/object", inner("NewFile"))];
    for (route, pointer, fields) in objects.into_iter().chain(nested) {
        for field in fields {
            for spelling in [field.to_uppercase(), field[..1].to_uppercase() + &field[1..]] {
                let mut body = spec.example(route);
                let object = body.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
                object.remove(&field);
                object.insert(spelling.clone(), json!(0.5));
                let said = w.post(route, body.to_string()).refused(400);
                let is_named = said.to_lowercase().contains(&format!("{}`", field.to_lowercase()));
                assert!(is_named && !said.contains("is required"), "{route}, {spelling}: {said}");
            }
        }
    }
}

#[test]
fn every_constant_has_its_type_as_generators_need() {
    visit(&mut Spec::load().document, &mut |schema| {
        assert!(!schema.contains_key("const") || schema.contains_key("type"), "{schema:?}");
    });
}

#[test]
fn real_replies_fit_their_schemas_and_show_every_documented_field() {
    let w = World::started(false);
    let mut spec = Spec::load();
    let [alice, bob, carol, _] = w.people();
    let digest = spec.check("blob", w.post("blob", "hello"), 200)["blob"].take();
    let file = json!({ "type": "MemoryFile", "cell": "f", "blob": digest, "fileName": "f", "mediaType": "text/plain" });
    spec.check("publish", alice.call("publish", json!({ "object": file, "to": [bob.id] })), 200);

    // The examples are a story, in which the first post is the one that the others are about.
    let mut ids = EXAMPLE_POST.map(String::from);
    let last_revoke = JSON_ROUTES.into_iter().filter(|route| *route != "revoke").chain(["revoke"]);
    for route in last_revoke {
        spec.validate(&format!("{}/requestBody/{JSON}", operation(route)), &spec.example(route));
        let body = spec
            .example(route)
            .to_string()
            .replace(EXAMPLE_POST[0], &ids[0])
            .replace(EXAMPLE_POST[1], &ids[1]);
        let post = Post::of(spec.check(route, w.post(route, &body), 200)["activity"].clone());
        if route == "publish" {
            ids = [post.id, post.object_id];
        }
        spec.check(route, w.post(route, "{"), 400);
        spec.check(route, w.raw(http::head(route, "").replace(TOKEN, "wrong")), 401);
        spec.check(route, w.raw(http::head(route, "Content-Length: 99999999\r\n")), 413);
    }

    let post = alice.with_key("k").publish("c", "", &[SUBSCRIPTION]);
    for (kind, undo) in [("read", false), ("flag", false), ("like", true)] {
        spec.check("react", bob.react(kind, &post, undo), 200);
    }
    spec.check("publish", alice.with_key("k").try_publish("d", "", &[]), 409);
    spec.check("publish", alice.try_publish("c", "", &["*"]), 403);
    spec.check("blob/fetch", carol.fetch("0"), 404);
    let rejected = alice.publish("rejected", "", &[SUBSCRIPTION]);
    carol.decide(&rejected, false).ok();
    alice.share(&rejected, &bob.id).ok();
    spec.check("timeline", bob.call("timeline", json!({ "only": "held" })), 200);
    alice.publish("corrected", &"x".repeat(9000), &[SUBSCRIPTION]);
    spec.check("publish", alice.try_publish("corrected", "", &[]), 200);
    let file = alice.publish_file("text", "a text file", &[SUBSCRIPTION]);
    let long = alice.publish(&"<".repeat(4000), &"long ".repeat(2000), &[SUBSCRIPTION]);
    for reading in [
        "received",
        "search: corrected zzzz",
        "search: long",
        &file.object_id,
        &long.object_id,
        EXAMPLE_POST[1],
    ] {
        spec.check("timeline", carol.agent().call("timeline", json!({ "reading": reading })), 200);
    }
    let huge =
        json!({ "id": "o", "type": "MemoryNote", "cell": "huge", "content": "x".repeat(4 * MIB) });
    w.plant(SHARD, [merged(post.activity, json!({ "id": "undecided", "object": huge }))]);
    let [alice, bob, ..] = w.restarted();
    for (reader, reading) in [
        (&alice, "published"),
        (&bob, "received"),
        (&bob, "pending"),
        (&bob, "flagged"),
        (&bob, "relations"),
    ] {
        for limit in [1, 9] {
            spec.check(
                "timeline",
                reader.call(
                    "timeline",
                    json!({ "reading": reading, "governs": true, "limit": limit }),
                ),
                200,
            );
        }
    }
    spec.check("history", bob.call("history", json!({ "cell": "soil-ph" })), 200);
    w.control("pause", json!({}));
    spec.check("blob", w.post("blob", ""), 503);
    let _stalled = w.stall_file(&file.blob);
    spec.check("search", bob.call("search", json!({ "query": "text" })), 200);

    let mut documented = BTreeSet::new();
    let mut replies = spec.at("/paths").clone();
    let mut schemas = spec.at("/components/schemas").clone();
    visit(&mut replies, &mut |object| drop(object.remove("requestBody")));
    schemas
        .as_object_mut()
        .unwrap()
        .retain(|name, _| !["Tuple", "NewNote", "NewFile"].contains(&name.as_str()));
    visit(&mut json!([replies, schemas]), &mut |it| {
        documented.extend(it.get("properties").into_iter().flat_map(keys))
    });
    assert_eq!(spec.seen, documented);
}
