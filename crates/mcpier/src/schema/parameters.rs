//! An object's schema, read as a list of parameters.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use serde_json::Value;

use super::keywords::{strings, values};
use super::kind::{Kind, describe};
use super::reference::{Budget, resolve};
use crate::protocol::Tool;
use crate::text::{printable_line, shorten};

// A listing reads thousands of small schemas, and the default hasher is slow on short keys.
type IndexMap<K, V> = indexmap::IndexMap<K, V, RandomState>;
type IndexSet<T> = indexmap::IndexSet<T, RandomState>;

/// How far references and nested types are followed, since a schema may refer to itself.
const MAX_DEPTH: usize = 4;
/// Past this limit, a reference stands for any value.
const MAX_REFERENCED_BYTES: usize = 4 * 1024 * 1024;
const MAX_ALTERNATIVES: usize = 64;
const MAX_DECLARED_TYPE_CHARACTERS: usize = 60;

/// One argument of a tool.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The server's name for the argument.
    pub name: String,
    /// Whether every call must give the argument.
    pub required: bool,
    /// Empty when the schema has none.
    pub description: String,
    /// The value that the server assumes, unless that is null.
    pub default: Option<Value>,
    /// The argument may have any one of these kinds. Empty when the schema does not say.
    pub kinds: Vec<Kind>,
}

impl Parameter {
    /// `name: type`, with `?` after the name of an optional parameter.
    pub fn declaration(&self) -> String {
        let name = printable_line(&self.name);
        let mark = if self.required { "" } else { "?" };
        let kinds = describe(&self.kinds);
        let kinds = shorten(&kinds, MAX_DECLARED_TYPE_CHARACTERS);
        format!("{name}{mark}: {kinds}")
    }
}

/// The parameters of `tool`, in the server's order.
pub fn parameters(tool: &Tool) -> Vec<Parameter> {
    read(&tool.input_schema.parse().unwrap_or_default())
}

/// Whether `tool` takes arguments that are not among its [`parameters`].
///
/// JSON Schema allows any key by default, but where a tool lists its keys, another is a typo.
pub fn accepts_unlisted(tool: &Tool) -> bool {
    let schema: Value = tool.input_schema.parse().unwrap_or_default();
    if schema.get("patternProperties").is_some() {
        return true;
    }
    match &schema["additionalProperties"] {
        Value::Null => read(&schema).is_empty(),
        stated => stated != false,
    }
}

/// The properties of an object's schema, those of its combiners included.
pub(super) fn read(root: &Value) -> Vec<Parameter> {
    let mut reader = Reader {
        root,
        budget: Budget::new(MAX_REFERENCED_BYTES),
    };
    let schema = reader.follow(root);
    let mut parts = vec![schema];
    parts.extend(reader.branches(schema, "allOf"));
    // A name that only some alternatives require is optional, so those are added afterwards.
    let required: HashSet<&str> = parts
        .iter()
        .flat_map(|part| strings(part.get("required")))
        .collect();
    parts.extend(reader.branches(schema, "anyOf"));
    parts.extend(reader.branches(schema, "oneOf"));

    let mut versions: IndexMap<&str, Vec<&Value>> = IndexMap::default();
    for part in parts {
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            versions.entry(name).or_default().push(property);
        }
    }
    let mut parameters = Vec::new();
    for (name, versions) in versions {
        let first = versions[0];
        let target = reader.follow(first);
        let keyword = |keyword| first.get(keyword).or(target.get(keyword));
        let description = keyword("description").and_then(Value::as_str);
        let default = keyword("default").filter(|default| !default.is_null());
        parameters.push(Parameter {
            name: name.to_owned(),
            required: required.contains(name),
            description: description.unwrap_or_default().to_owned(),
            default: default.cloned(),
            kinds: reader.distinct_kinds(versions, 0),
        });
    }
    parameters
}

struct Reader<'a> {
    root: &'a Value,
    budget: Budget,
}

impl<'a> Reader<'a> {
    /// The schema that `schema` refers to, or else `schema` itself.
    fn follow(&mut self, mut schema: &'a Value) -> &'a Value {
        for _ in 1..MAX_DEPTH {
            let reference = schema["$ref"].as_str();
            match reference.and_then(|reference| resolve(self.root, reference)) {
                Some(target) if self.budget.try_spend(target) => schema = target,
                _ => break,
            }
        }
        schema
    }

    fn branches(&mut self, schema: &'a Value, combiner: &str) -> Vec<&'a Value> {
        let branches = values(&schema[combiner]).iter();
        branches.map(|branch| self.follow(branch)).collect()
    }

    fn distinct_kinds(
        &mut self,
        schemas: impl IntoIterator<Item = &'a Value>,
        depth: usize,
    ) -> Vec<Kind> {
        let mut kinds = IndexSet::default();
        for schema in schemas {
            kinds.extend(self.kinds(schema, depth));
        }
        Vec::from_iter(kinds)
    }

    fn kinds(&mut self, schema: &'a Value, depth: usize) -> Vec<Kind> {
        let schema = self.follow(schema);
        let constants = values(&schema["enum"]).iter().chain(schema.get("const"));
        let mut kinds: Vec<Kind> = constants.cloned().map(Kind::Exactly).collect();
        if !kinds.is_empty() || depth == MAX_DEPTH {
            return kinds;
        }
        for name in IndexSet::<&str>::from_iter(strings(schema.get("type"))) {
            kinds.push(match name {
                "string" => Kind::String,
                "integer" => Kind::Integer,
                "number" => Kind::Number,
                "boolean" => Kind::Boolean,
                "null" => Kind::Null,
                "object" => Kind::Object,
                "array" => Kind::Array(self.kinds(&schema["items"], depth + 1)),
                _ => continue,
            });
        }
        if !kinds.is_empty() {
            return kinds;
        }
        let alternatives = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .flat_map(|combiner| values(&schema[combiner]));
        // Fewer at each level, so that alternatives of alternatives stay few enough to show.
        let limit = MAX_ALTERNATIVES >> (2 * depth);
        self.distinct_kinds(alternatives.take(limit), depth + 1)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_are_followed_however_they_are_escaped() {
        let schema = json!({
            "properties": {
                "escaped": {"$ref": "#/$defs/a+b%20c"},
                "plain": {"$ref": "#/$defs/a+b c"},
                "circular": {"$ref": "#/properties/circular"},
            },
            "$defs": {"a+b c": {"type": "integer"}},
        });
        let declared: Vec<_> = read(&schema).iter().map(Parameter::declaration).collect();
        let expected = ["escaped?: integer", "plain?: integer", "circular?: any"];
        assert_eq!(declared, expected);
    }

    #[test]
    fn many_references_to_a_large_schema_stay_within_the_budget() {
        let branch = |n: usize| {
            let name = format!("p{n}");
            json!({"properties": {&name: {"$ref": "#/$defs/large"}}, "required": [name]})
        };
        let schema = json!({
            "allOf": (0..20_000).map(branch).collect::<Value>(),
            "$defs": {"large": {"description": "x".repeat(100_000)}},
        });
        let parameters = read(&schema);
        assert_eq!(parameters.len(), 20_000);
        assert!(parameters.iter().all(|parameter| parameter.required));
        let copied = parameters.iter().map(|each| each.description.len());
        assert!((1..MAX_REFERENCED_BYTES).contains(&copied.sum()));
    }
}
