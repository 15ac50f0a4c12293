//! Keys. Arguments are serialized once, into a compact form that the memory tier uses as it is.
//! The canonical JSON text is rendered from that form, straight into the hash, so two keys with
//! different texts cannot have one compact form.

mod buffer;
pub(crate) mod collection;
pub(crate) mod compact;
mod digest;
mod draft;
mod float;
pub(crate) mod hashed;
pub(crate) mod keyed;
mod layout;
pub(crate) mod outline;
mod remembered;
mod serializer;
mod small;
mod standard;
mod stored;
#[cfg(test)]
mod tests;
mod text;
mod writer;

use serde::Serialize;

use crate::{Error, deps};
pub use draft::Draft;
pub(crate) use remembered::RememberedKey;
pub(crate) use serializer::is_for_keys;
pub(crate) use small::Small;
pub(crate) use stored::KeyText;
pub(crate) use text::whole as text_of;
pub(crate) use writer::{Compact, Writer};

/// The name under which the digests of input files join a key. No argument can have it.
pub(crate) const FILES: &str = "$files";
/// The name under which the digests of environment variables join a key.
pub(crate) const ENV: &str = "$env";

/// The canonical JSON text of `value`: what Python's `json.dumps(value, sort_keys=True)` writes.
///
/// ```
/// let scores = std::collections::HashMap::from([("b", 1e-5), ("a", f64::NAN)]);
/// assert_eq!(memo::canonical_json(&scores)?, r#"{"a": NaN, "b": 1e-05}"#);
/// # Ok::<(), memo::Error>(())
/// ```
///
/// # Errors
/// If `value` fails to serialize, nests deeper than 128, or has a `#[memo(file)]` field whose
/// file cannot be read.
pub fn canonical_json(value: &(impl Serialize + ?Sized)) -> Result<String, Error> {
    Ok(text_of(&standalone(value)?))
}

/// The first 16 hex digits of the SHA-1 of [`canonical_json`].
///
/// ```
/// assert_eq!(memo::signature(&[3, 1, 2])?, "2acc203f40090c3b");
/// # Ok::<(), memo::Error>(())
/// ```
///
/// # Errors
/// As for [`canonical_json`].
pub fn signature(value: &(impl Serialize + ?Sized)) -> Result<String, Error> {
    Ok(KeyText::of(&standalone(value)?).signature())
}

/// The signature of `{"cache": …, "code": …, "namespace": …, "types": […]}`. `value` is the compact
/// `namespace` value, or empty.
pub(crate) fn namespace_signature(
    cache: &str,
    code: Option<&str>,
    types: &[String],
    value: &[u8],
) -> u64 {
    let mut values = Writer::new();
    values.value(cache);
    values.value(&code);
    values.value(types);
    values.raw(value);
    let fields = ["cache", "code", "types", "namespace"]
        .into_iter()
        .zip(compact::values(values.complete().unwrap_or_default()));
    u64::from_str_radix(&KeyText::of(&compact::object(fields)).signature(), 16).unwrap_or_default()
}

/// The compact form of one value, with the digests of the files that it names.
pub(crate) fn standalone(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    let (mut bytes, inputs) = Writer::of(value)?;
    if !inputs.is_empty() {
        bytes.extend(deps::digests(&inputs, &deps::Context::default(), &deps::Filter::default())?);
        bytes = compact::object(["key", FILES].into_iter().zip(compact::values(&bytes)));
    }
    Ok(bytes)
}
