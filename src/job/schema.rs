//! The job file's JSON Schema, from the types that read it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::consolidate::Consolidate;
use crate::report::Chart;
use crate::sink::Write;
use crate::source::Read;
use crate::step::BuiltIn;
use crate::{OnError, Share};

/// Named tables, each with an origin, steps and destinations.
#[derive(JsonSchema)]
#[schemars(rename = "Job", deny_unknown_fields)]
#[expect(dead_code, reason = "the parser reads each part on its own, to report every mistake")]
struct JobFile {
    /// By name.
    tables: IndexMap<String, TableFile>,
    /// For the report.
    #[schemars(default)]
    charts: Vec<Chart>,
    /// Columns whose values stay out of the report.
    #[schemars(default)]
    private: Vec<String>,
    /// Where incremental sources keep their marks. By default, beside the job file.
    state: Option<String>,
}

/// One of `read`, `from`, `sql` and `consolidate` is its origin.
#[derive(JsonSchema)]
#[schemars(rename = "Table", deny_unknown_fields)]
#[expect(dead_code, reason = "as above")]
struct TableFile {
    read: Option<Read>,
    /// Tables to stack by column name.
    #[schemars(default)]
    from: Vec<String>,
    /// A query over other tables.
    sql: Option<String>,
    consolidate: Option<Consolidate>,
    /// Applied in order.
    #[schemars(default)]
    steps: Vec<BuiltIn>,
    #[schemars(default)]
    write: Vec<Write>,
    on_error: Option<OnError>,
    /// The share of rows past which rejects stop the run.
    max_rejected: Option<Share>,
}

/// As the types have it, without the shorthands.
pub fn plain_schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<JobFile>().to_value()
}

/// For editors, with the shorthands and variables that a job may use.
pub fn schema() -> Value {
    let mut schema = plain_schema();
    let loosen_all =
        |parts: &mut Value| parts.as_object_mut().into_iter().flat_map(|parts| parts.values_mut()).for_each(loosen);
    loosen_all(&mut schema["properties"]);
    loosen_all(&mut schema["definitions"]);
    let definitions = &mut schema["definitions"];
    definitions["Table"] = definitions["Table"]["anyOf"][0].take();
    let steps = definitions["step"]["anyOf"].as_array().into_iter().flatten();
    let names: Vec<_> = steps.filter_map(|step| step.pointer("/required/0").cloned()).collect();
    definitions["step"]["anyOf"].as_array_mut().into_iter().for_each(|steps| steps.push(json!({ "enum": names })));
    schema
}

fn loosen(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if let Some(choices) = fields.shift_remove("oneOf") {
        fields.insert("anyOf".to_owned(), choices);
    }
    fields.retain(|name, _| !["format", "writeOnly"].contains(&name.as_str()));
    for (name, inner) in fields.iter_mut() {
        match (name.as_str(), inner) {
            ("properties", Value::Object(parts)) => parts.values_mut().for_each(loosen),
            // A choice with options is a map of one name, which has no main option.
            ("anyOf", Value::Array(choices)) => {
                choices.iter_mut().for_each(|choice| match choice.get_mut("properties") {
                    Some(Value::Object(parts)) => parts.values_mut().for_each(loosen),
                    _ => loosen(choice),
                })
            }
            ("items" | "additionalProperties", inner) => loosen(inner),
            _ => {}
        }
    }
    let is = |kind: &str| schema["type"] == kind || schema["type"][0] == kind;
    let other = match schema["properties"].as_object().and_then(|options| options.values().next()) {
        Some(main) => json!({ "allOf": [main, { "not": { "type": "object" } }] }),
        None if is("array") => schema["items"].clone(),
        None if is("string") && schema.get("enum").or(schema.get("const")).is_none() => {
            schema["type"] = json!(["string", "number", "boolean", "null"]);
            return;
        }
        None if ["string", "integer", "number", "boolean"].into_iter().any(is) => {
            json!({ "type": "string", "pattern": r"\$\{" })
        }
        None => return,
    };
    let description = schema.get("description").cloned();
    *schema = json!({ "anyOf": [schema.take(), other] });
    description.into_iter().for_each(|description| schema["description"] = description);
}
