//! Parses cargo's files.

use toml::de::{DeTable, DeValue};
use toml_span::value::{Key, ValueInner};
use toml_span::{Span, Value};

use super::View;

/// The listed view takes only what `toml-span` does, which refuses dates and the additions of TOML
/// 1.1. Code ids depend on which files that leaves unread.
pub(super) fn parse(text: &str, view: View) -> Option<Value<'_>> {
    match view {
        View::Listed => toml_span::parse(text).ok(),
        View::Built => {
            let mut document = DeTable::parse(text).ok()?.into_inner();
            // Before the edition 2024, `[package]` had a second name.
            if let Some((mut key, project)) = document.remove_entry("project") {
                *key.get_mut() = "package".into();
                document.entry(key).or_insert(project);
            }
            Some(convert(DeValue::Table(document)))
        }
    }
}

fn convert(value: DeValue<'_>) -> Value<'_> {
    Value::new(match value {
        DeValue::String(text) => ValueInner::String(text),
        DeValue::Boolean(flag) => ValueInner::Boolean(flag),
        DeValue::Array(values) => {
            ValueInner::Array(values.into_iter().map(|each| convert(each.into_inner())).collect())
        }
        DeValue::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| {
                (Key { name: key.into_inner(), span: Span::default() }, convert(value.into_inner()))
            });
            ValueInner::Table(entries.collect())
        }
        // No setting that is read is a number or a date.
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => ValueInner::Integer(0),
    })
}
