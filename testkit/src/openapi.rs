//! Holds a stand-in to GitHub's published description of its API.

use std::sync::LazyLock;

use serde_json::{Value, json};

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let modules = crate::tools::npm_packages("openapi-24.0.0", &["@octokit/openapi@24.0.0"]);
    serde_json::from_slice(&std::fs::read(modules.join("@octokit/openapi/generated/api.github.com.json")).unwrap())
        .unwrap()
});

/// One method on one path.
pub(crate) struct Operation(&'static Value);

impl Operation {
    /// Panics if GitHub has none such, or does not take these parameters.
    pub(crate) fn of(method: &str, path: &str, parameters: &[&str]) -> Self {
        let fits = |pattern: &str| {
            pattern.split('/').count() == path.split('/').count()
                && pattern.split('/').zip(path.split('/')).all(|(ours, theirs)| ours == theirs || ours.starts_with('{'))
        };
        let paths = DESCRIPTION["paths"].as_object().unwrap().iter().filter(|(pattern, _)| fits(pattern));
        let operation =
            &paths.min_by_key(|(pattern, _)| pattern.matches('{').count()).expect(path).1[method.to_lowercase()];
        let known = operation["parameters"].as_array().expect(method);
        parameters
            .iter()
            .for_each(|name| assert!(known.iter().any(|it| resolved(it)["name"] == *name), "{path} takes no {name}"));
        Self(operation)
    }

    pub(crate) fn check_request(&self, body: &Value) {
        shaped(&self.0["requestBody"]["content"]["application/json"]["schema"], body);
    }

    /// `body`, with every required field that it lacks.
    pub(crate) fn reply(&self, status: u16, body: &Value) -> Value {
        let response = resolved(self.0["responses"].get(status.to_string()).expect("GitHub gives no such status"));
        response.pointer("/content/application~1json/schema").map_or(Value::Null, |schema| shaped(schema, body))
    }
}

fn resolved(schema: &Value) -> &Value {
    schema["$ref"].as_str().map_or(schema, |place| resolved(DESCRIPTION.pointer(&place[1..]).unwrap()))
}

/// Panics on any field or value that `schema` does not describe. A null is filled in, unless it is allowed.
fn shaped(schema: &Value, value: &Value) -> Value {
    let schema = resolved(schema);
    if value.is_null() && schema["nullable"] == true {
        return Value::Null;
    } else if let Some(all) = ["allOf", "oneOf", "anyOf"].iter().find_map(|key| schema[key].as_array()) {
        return shaped(
            all.iter().find(|it| value.is_object() && resolved(it)["type"] == "object").unwrap_or(&all[0]),
            value,
        );
    } else if let Some(allowed) = schema["enum"].as_array() {
        assert!(value.is_null() || allowed.contains(value), "{value} is not among {allowed:?}");
        return if value.is_null() { allowed[0].clone() } else { value.clone() };
    }
    match (schema["type"].as_str().unwrap_or("object"), value) {
        ("object", Value::Object(_) | Value::Null) => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let names = value.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).chain(required);
            names.map(|name| (name, shaped(schema["properties"].get(name).expect(name), &value[name]))).collect()
        }
        ("array", Value::Array(items)) => items.iter().map(|item| shaped(&schema["items"], item)).collect(),
        ("string", Value::String(_)) | ("integer" | "number", Value::Number(_)) | ("boolean", Value::Bool(_)) => {
            value.clone()
        }
        (kind, Value::Null) => {
            json!({ "array": [], "string": "", "integer": 0, "number": 0, "boolean": false })[kind].clone()
        }
        (kind, _) => panic!("{value} is no {kind}"),
    }
}
