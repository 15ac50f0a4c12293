//! A stored value as JSON, for the command, which does not know the value's type.

use std::{fmt, io};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, json};

use super::{compression::Original, input::Input, npy, numbers};
use crate::store::{
    entry::{Codec, Fault, Field},
    tier::Stored,
};

/// The longest payload that is shown whole.
const SMALL: u64 = 64 << 10;

/// A small value whole, if its payload says enough of its type. Any other by its kind and size.
pub(crate) fn preview(stored: &mut dyn Stored) -> Result<Value, Fault> {
    let trailer = stored.trailer().clone();
    let len = Original::of(&trailer).map_or(trailer.payload_len, |plain| plain.len);
    let (kind, is_readable) = match trailer.codec {
        Codec::Nothing => return Ok(Value::Null),
        Codec::MessagePack => ("messagepack", true),
        Codec::Numbers => ("numbers", true),
        Codec::Bincode => ("bincode", false),
        Codec::BincodeAndArrays | Codec::MessagePackAndArrays => ("value with arrays", false),
        Codec::Npy => ("array", false),
        Codec::Raw => ("bytes", false),
        Codec::Archive => ("build artifacts", false),
        Codec::Custom => ("codec", false),
    };
    let mut summary = json!({ "kind": kind, "bytes": len });
    if is_readable && len <= SMALL {
        let entry = stored.load(true)?;
        let whole = Input::of(&entry).and_then(Input::into_bytes).ok().and_then(|bytes| {
            match trailer.codec {
                Codec::Numbers => numbers::as_json(&bytes, trailer.digest),
                _ => rmp_serde::from_slice(&bytes).ok().map(|Json(value)| value),
            }
        });
        if let Some(whole) = whole {
            return Ok(whole);
        }
    }
    let layout = match trailer.codec {
        Codec::Npy => npy::layout(&mut stored.reader()?),
        Codec::Numbers => numbers::layout(len, trailer.digest),
        _ => None,
    };
    if let Some((dtype, shape)) = layout {
        (summary["dtype"], summary["shape"]) = (dtype.into(), shape.into());
    }
    if let Some(names) = trailer.label.extras.get(&Field::CodecNames) {
        summary["codec"] = String::from_utf8_lossy(names).into();
    }
    Ok(summary)
}

/// Checks the payload, and writes it as it was before any compression.
pub(crate) fn write_payload(stored: &mut dyn Stored, out: &mut dyn io::Write) -> Result<(), Fault> {
    io::copy(&mut Input::of(&stored.load(true)?)?, out)?;
    Ok(())
}

/// Any value that describes itself. Unlike `Value`, it takes bytes, and keys that are no strings.
struct Json(Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor).map(Self)
    }
}

/// A number as Rust prints it. JSON has no NaN and no infinity, so those become strings.
pub(super) fn number(number: impl fmt::Debug) -> Value {
    let text = format!("{number:?}");
    text.parse().unwrap_or(Value::String(text))
}

struct JsonVisitor;

macro_rules! visit {
    ($($method:ident($type:ty) => $convert:expr;)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok($convert(value))
        }
    )*};
}

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit! {
        visit_bool(bool) => Value::from;
        visit_i64(i64) => Value::from;
        visit_u64(u64) => Value::from;
        visit_f32(f32) => number;
        visit_f64(f64) => |value: f64| if value.is_finite() { value.into() } else { number(value) };
        visit_str(&str) => Value::from;
        visit_bytes(&[u8]) => Value::from;
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let next = || items.next_element().transpose();
        std::iter::from_fn(next).map(|item| item.map(|Json(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((Json(key), Json(value))) = pairs.next_entry()? {
            object.insert(key.as_str().map_or_else(|| key.to_string(), Into::into), value);
        }
        Ok(object.into())
    }
}
