//! The option `compress`: a payload as one Zstandard frame.

use std::io;

use super::input::Input;
use crate::store::entry::{Field, Trailer};

/// What a compressed entry says of its payload before compression.
pub(super) struct Original {
    pub(super) len: u64,
    pub(super) sum: u64,
}

impl Original {
    /// None unless the entry is compressed.
    pub(super) fn of(trailer: &Trailer) -> Option<Self> {
        let (numbers, _) = trailer.label.extras.get(&Field::Zstd)?.as_chunks();
        let number = |at: usize| numbers.get(at).copied().map_or(0, u64::from_le_bytes);
        Some(Self { len: number(0), sum: number(1) })
    }
}

/// Whether the entry is compressed, and this program was built without the means to read it.
pub(crate) fn needs_absent_feature(trailer: &Trailer) -> bool {
    !cfg!(feature = "zstd") && trailer.label.extras.contains_key(&Field::Zstd)
}

/// The payload that `stored` was before any compression.
pub(super) fn expand<'a>(stored: Input<'a>, trailer: &Trailer) -> io::Result<Input<'a>> {
    match Original::of(trailer) {
        None => Ok(stored),
        #[cfg(feature = "zstd")]
        Some(Original { len, .. }) => {
            Ok(Input::stream(io::Read::take(zstd::Decoder::new(stored)?, len), len))
        }
        #[cfg(not(feature = "zstd"))]
        Some(Original { len, .. }) => {
            Err(io::Error::other(format!("its {len} bytes need the feature `zstd`")))
        }
    }
}

/// Compresses any payload but an empty one, and one whose arrays a hit would map.
#[cfg(feature = "zstd")]
pub(super) fn compress(
    plain: crate::store::entry::Encoded,
    scratch: Option<&std::path::Path>,
) -> io::Result<crate::store::entry::Encoded> {
    let (codec, digest, len) = (plain.codec, plain.digest, plain.len);
    if len == 0 || codec.is_mapped() {
        return Ok(plain);
    }
    let spool = super::spool::Spool::new(usize::try_from(len).unwrap_or(usize::MAX), scratch);
    let mut encoder = zstd::Encoder::new(spool, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    // Knowing the length, the encoder takes no more memory than a small payload needs.
    encoder.set_pledged_src_size(Some(len))?;
    let (extras, sum) = plain.write_payload(&mut encoder)?;
    let mut compressed = encoder.finish()?.into_encoded(codec, digest);
    compressed.extras = extras;
    compressed.extras.push((Field::Zstd, [len, sum].map(u64::to_le_bytes).concat()));
    Ok(compressed)
}
