//! What the options `codec` and `compress` expand to.

use std::{
    any::Any,
    io::{self, Read, Write},
};

use super::type_name;
use crate::{
    call::{
        Call,
        typed::{OnDisk, ResultType, Value},
    },
    store::entry::{Encoded, Entry},
    value::{Coding, CustomCodec, Equality},
};

/// The disk tier of a function that has a `codec`. It asks nothing of the value's type.
pub struct WithCodec;

impl<V: 'static> OnDisk<V> for WithCodec {
    const IS_USED: bool = true;

    fn encode(
        value: Option<&V>,
        equal: Equality<V>,
        coding: Coding,
    ) -> Option<Result<Encoded, String>> {
        let Some(value) = value else { return Some(Ok(Encoded::none())) };
        Some(coding.custom()?.encode(value, equal, coding.scratch()))
    }

    fn decode(entry: &Entry, coding: Coding) -> Option<V> {
        coding.custom()?.decode(entry)
    }

    fn is_of_own_codec(entry: &Entry, coding: Coding) -> bool {
        coding.custom::<V>().is_some_and(|codec| codec.wrote(&entry.trailer))
    }

    fn unbox(value: Box<dyn Any + Send>) -> Option<V> {
        value.downcast().ok().map(|value| *value)
    }
}

/// Gives the call the functions of the module that is written as `module`.
pub fn codec<R: ResultType>(
    call: &mut Call<R>,
    module: &'static str,
    write: fn(&Value<R>, &mut dyn Write) -> io::Result<()>,
    read: fn(&mut dyn Read) -> io::Result<Value<R>>,
) where
    Value<R>: 'static,
{
    let source = call.request.source;
    let codec = source.codec.get_or_init(|| {
        let type_name = type_name::without_modules(std::any::type_name::<Value<R>>());
        Box::new(CustomCodec { write, read, module, type_name, report: source.report() })
    });
    call.request.policy.coding.custom = Some(&**codec);
}

/// A request whose result can be compressed, as each can with the feature `zstd`.
#[diagnostic::on_unimplemented(
    message = "`compress` needs memo's feature `zstd`",
    label = "add `features = [\"zstd\"]` to `memo-core` in Cargo.toml, or remove this option"
)]
pub trait Compressible {
    /// Has the result compressed.
    fn compress(&mut self);
}

#[cfg(feature = "zstd")]
impl Compressible for crate::call::Request {
    fn compress(&mut self) {
        self.policy.coding.compresses = true;
    }
}
