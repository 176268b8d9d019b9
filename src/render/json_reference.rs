//! Makes the reference part of docs/json.md from the schemas of the types.

use std::fmt::Write;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value as Json;

use super::json_events::Event;
use super::response::ReplyHeader;

fn list(array: &Json) -> &[Json] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn description(schema: &Json) -> String {
    schema["description"].as_str().unwrap_or_else(|| panic!("this has no comment: {schema}")).replace('\n', " ")
}

/// A field that is left out when it has no value is never null.
fn type_name(schema: &Json, can_be_null: bool) -> String {
    let named = |name: &Json| match name.as_str().unwrap() {
        "array" => format!("list of {}", type_name(&schema["items"], true)),
        name => name.to_owned(),
    };
    let choices = match (&schema["$ref"], &schema["type"]) {
        (Json::String(path), _) => {
            let name = path.rsplit('/').next().unwrap();
            vec![format!("[{name}](#{})", name.to_lowercase())]
        }
        (_, name @ Json::String(_)) => vec![named(name)],
        (_, Json::Array(names)) => names.iter().map(named).collect(),
        _ => list(&schema["anyOf"]).iter().map(|choice| type_name(choice, true)).collect(),
    };
    assert!(!choices.is_empty(), "this has no type: {schema}");
    choices.into_iter().filter(|name| can_be_null || name != "null").collect::<Vec<_>>().join(" or ")
}

/// The field that tells the variants of an enum apart, and its value in this one.
fn tag(variant: &Json) -> Option<(&String, &str)> {
    variant["properties"].as_object()?.iter().find_map(|(name, field)| Some((name, field["const"].as_str()?)))
}

fn fields(object: &Json) -> String {
    let mut rows = String::new();
    for (name, field) in object["properties"].as_object().into_iter().flatten().filter(|it| it.1["const"].is_null()) {
        let is_always = list(&object["required"]).iter().any(|required| required == name);
        let kind = type_name(field, is_always) + if is_always { "" } else { ", or absent" };
        writeln!(rows, "| `{name}` | {kind} | {} |", description(field)).unwrap();
    }
    if rows.is_empty() { rows } else { format!("\n| Field | Type | Meaning |\n|---|---|---|\n{rows}") }
}

/// The fields of an object, the values of an enum, or both.
fn body(schema: &Json) -> String {
    let (mut text, variants) = (fields(schema), list(&schema["oneOf"]));
    if variants.iter().any(|variant| variant["const"].is_string()) {
        text += "\n| Value | Meaning |\n|---|---|\n";
    }
    for variant in variants {
        text += &match tag(variant) {
            Some((name, value)) => {
                format!("\nWith `\"{name}\": \"{value}\"`: {}\n{}", description(variant), body(variant))
            }
            None => format!("| `{}` | {} |\n", variant["const"].as_str().unwrap(), description(variant)),
        };
    }
    text
}

/// `replies` gives each command's name and the schema of its own fields.
pub fn json_reference(replies: impl FnOnce(&mut SchemaGenerator) -> Vec<(&'static str, Schema)>) -> String {
    let generator = &mut SchemaSettings::default().for_serialize().into_generator();
    let mut page = format!(
        "\n## Every reply\n{}\n## The fields of each command\n",
        body(ReplyHeader::json_schema(generator).as_value())
    );
    let mut groups: Vec<(Vec<&str>, Schema)> = Vec::new();
    for (name, schema) in replies(generator) {
        match groups.iter_mut().find(|(_, known)| *known == schema) {
            Some((names, _)) => names.push(name),
            None => groups.push((vec![name], schema)),
        }
    }
    for (names, schema) in groups {
        let own = Some(body(schema.as_value())).filter(|own| !own.is_empty());
        write!(page, "\n### {}\n{}", names.join(", "), own.as_deref().unwrap_or("\nNo fields of their own.\n"))
            .unwrap();
    }
    page += "\n## Events\n";
    for event in list(&Event::json_schema(generator).as_value()["oneOf"]) {
        write!(page, "\n### The {} event\n\n{}\n{}", tag(event).unwrap().1, description(event), body(event)).unwrap();
    }
    page += "\n## Types\n";
    let mut types: Vec<_> = generator.definitions().iter().collect();
    types.sort_by_key(|(name, _)| *name);
    for (name, schema) in types {
        write!(page, "\n### {name}\n\n{}\n{}", description(schema), body(schema)).unwrap();
    }
    page
}
