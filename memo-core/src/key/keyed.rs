//! The `Key` trait, and the adapters between it and `Serialize`.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::{Small, Writer, is_for_keys, serializer::WITH_FILES};

/// A type that can be an argument without being `Serialize`. Derive it with
/// [`#[derive(memo::Key)]`](macro@crate::Key), which counts every field whatever `#[serde]` says.
///
/// Where an argument's type is both `Key` and `Serialize`, `Key` wins. In generic code, the
/// declared bound decides.
///
/// ```
/// #[derive(memo::Key)]
/// struct Settings {
///     rate: u32,
///     #[memo(skip)]
///     verbose: bool,
/// }
///
/// #[memo::memoize]
/// fn frames(settings: &Settings) -> u32 {
///     settings.rate * 60
/// }
/// assert_eq!(frames(&Settings { rate: 2, verbose: true }), 120);
/// ```
#[diagnostic::on_unimplemented(note = "add `#[derive(memo::Key)]` to the type")]
pub trait Key {
    /// Not part of the API: whether the key is the one that the type's `Serialize` gives.
    #[doc(hidden)]
    const __MEMO_IS_AS_SERIALIZED: bool = false;

    /// Not part of the API: use the derive, with `#[memo(with = …)]` for a spelling of your own.
    #[doc(hidden)]
    fn __memo_key<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

/// Passes a [`Key`] where `Serialize` is wanted.
///
/// ```
/// #[derive(memo::Key)]
/// struct Window {
///     size: u32,
/// }
///
/// assert_eq!(memo::canonical_json(&memo::Keyed(&Window { size: 8 }))?, r#"{"size": 8}"#);
/// # Ok::<(), memo::Error>(())
/// ```
#[derive(Debug)]
pub struct Keyed<'a, K: ?Sized>(pub &'a K);

impl<K: ?Sized> Clone for Keyed<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: ?Sized> Copy for Keyed<'_, K> {}

impl<K: Key + ?Sized> Serialize for Keyed<'_, K> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.__memo_key(serializer)
    }
}

/// A `#[memo(file)]` field: its value, and the files that also count by content.
pub struct WithFiles<T>(pub Vec<PathBuf>, pub T);

impl<T: Serialize> Serialize for WithFiles<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_for_keys::<S>() {
            serializer.serialize_newtype_struct(WITH_FILES, &(Keyed(&self.0), &self.1))
        } else {
            self.1.serialize(serializer)
        }
    }
}

/// For `#[memo(skip_if_default)]`: whether two values have one key, and name no files. `==` would
/// not do, since it takes `-0.0` for `0.0`.
#[inline]
pub fn has_same_key(value: &impl Serialize, default: &impl Serialize) -> bool {
    let (mut room, mut default_room) = ([0; _], [0; _]);
    let mut small_default = Small::new(&mut default_room, [0; _]);
    small_default.argument(default);
    if let Some(words) = small_default.words() {
        // `Small` gives up early, so a large value is not serialized for nothing.
        let mut small = Small::new(&mut room, [0; _]);
        small.argument(value);
        return small.words() == Some(words);
    }
    match (Writer::of(value), Writer::of(default)) {
        (Ok((value, files)), Ok((default, _))) => files.is_empty() && value == default,
        _ => false,
    }
}
