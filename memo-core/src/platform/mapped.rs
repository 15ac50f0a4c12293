//! Elements that are read straight from a mapped file.

use std::{marker::PhantomData, ops::Range, sync::Arc};

/// A part of the mapping that `M` owns, as elements. They are checked once, since that takes a look
/// at each for a type such as `bool`.
pub(crate) struct MappedSlice<M, T> {
    mapping: Arc<M>,
    start: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<M: AsRef<memmap2::Mmap>, T> MappedSlice<M, T> {
    /// None unless `cast` gives exactly the bytes in `range` as elements.
    pub(crate) fn new(
        mapping: Arc<M>,
        range: Range<usize>,
        cast: fn(&[u8]) -> Option<&[T]>,
    ) -> Option<Self> {
        let (start, bytes) = (range.start, (*mapping).as_ref().get(range)?);
        let elements = cast(bytes)?;
        let (len, is_same) = (
            elements.len(),
            elements.as_ptr().cast() == bytes.as_ptr() && size_of_val(elements) == bytes.len(),
        );
        is_same.then_some(Self { mapping, start, len, element: PhantomData })
    }

    #[inline]
    #[allow(unsafe_code)]
    pub(crate) fn elements(&self) -> &[T] {
        let start = (*self.mapping).as_ref().as_ptr().wrapping_add(self.start);
        // SAFETY: `new` saw this very memory as a `&[T]`. The mapping lives as long as `self`, does
        // not move, and does not change, as `map` explains.
        unsafe { std::slice::from_raw_parts(start.cast(), self.len) }
    }
}
