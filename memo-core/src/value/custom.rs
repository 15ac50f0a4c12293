//! The option `codec`: a value in a format of its own, which a user's module writes and reads.

use std::{
    io::{self, Read, Write},
    path::Path,
};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    Equality,
    input::Input,
    spool::{MAX_IN_MEMORY, Spool},
};
use crate::{
    report::{Report, Warning},
    store::entry::{Codec, Encoded, Entry, Field, Trailer},
};

/// How much of the names a trailer holds. The digest covers all of them.
const MAX_STORED_NAMES: usize = 250;

/// The two functions of a user's module.
pub(crate) struct CustomCodec<V> {
    pub(crate) write: fn(&V, &mut dyn Write) -> io::Result<()>,
    pub(crate) read: fn(&mut dyn Read) -> io::Result<V>,
    pub(crate) module: &'static str,
    /// The name of `V`, less its modules.
    pub(crate) type_name: String,
    pub(crate) report: &'static Report,
}

impl<V> CustomCodec<V> {
    fn names(&self) -> String {
        format!("{} {}", self.module, self.type_name)
    }

    /// Whether this module wrote the entry, and for this type.
    pub(crate) fn wrote(&self, trailer: &Trailer) -> bool {
        trailer.codec == Codec::Custom && trailer.digest == xxh3_64(self.names().as_bytes())
    }

    /// A value that is not large is read back, as a serde value is.
    pub(crate) fn encode(
        &self,
        value: &V,
        equal: Equality<V>,
        scratch: Option<&Path>,
    ) -> Result<Encoded, String> {
        let mut spool = Spool::new(0, scratch);
        self.run("write", || (self.write)(value, &mut spool))?;
        if spool.len() <= MAX_IN_MEMORY as u64 {
            let copy = self.run("read", || (self.read)(&mut spool.input()?))?;
            if super::differs(value, &copy, equal) {
                return Err(format!("`{}::read` gives back another value", self.module));
            }
        }
        let mut names = self.names();
        let mut encoded = spool.into_encoded(Codec::Custom, xxh3_64(names.as_bytes()));
        while names.len() > MAX_STORED_NAMES {
            names.pop();
        }
        encoded.extras.push((Field::CodecNames, names.into()));
        Ok(encoded)
    }

    pub(crate) fn decode(&self, entry: &Entry) -> Option<V> {
        self.wrote(&entry.trailer).then_some(())?;
        let warn = |why: &String| {
            let message = format_args!("a stored `{}` is not used: {why}", self.type_name);
            self.report.warn(Warning::Value, message);
        };
        self.run("read", || (self.read)(&mut Input::of(entry)?)).inspect_err(warn).ok()
    }

    /// Runs the module's `function`, and puts an error or a panic into words.
    fn run<T>(&self, function: &str, work: impl FnOnce() -> io::Result<T>) -> Result<T, String> {
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(format!("`{}::{function}` failed: {error}", self.module)),
            Err(_) => Err(format!("`{}::{function}` panicked", self.module)),
        }
    }
}
