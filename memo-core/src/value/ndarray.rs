//! Conversions between `Array` and the `ndarray` crate's arrays.

use std::sync::Arc;

use ndarray::{ArrayD, ArrayViewD, Dimension};

use super::{
    array::{Array, Data, Inner},
    element::Element,
};
use crate::Error;

const FITS: &str = "an Array's shape fits its data";

impl<T: Element> Array<T> {
    /// An `ndarray` view of the elements, without a copy, also when they are mapped.
    ///
    /// ```
    /// let grid = memo::Array::from(ndarray::array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(grid.view()[[1, 0]], 4);
    /// ```
    #[must_use]
    pub fn view(&self) -> ArrayViewD<'_, T> {
        ArrayViewD::from_shape(self.shape(), self).expect(FITS)
    }
}

/// Takes the elements without a copy if they are in row-major order.
impl<T: Element, D: Dimension> From<ndarray::Array<T, D>> for Array<T> {
    /// # Panics
    /// If the array has more than the 64 dimensions that NumPy can load.
    fn from(array: ndarray::Array<T, D>) -> Self {
        take(array).unwrap_or_else(|error| panic!("{error}"))
    }
}

fn take<T: Element, D: Dimension>(array: ndarray::Array<T, D>) -> Result<Array<T>, Error> {
    let (shape, len) = (array.shape().to_vec(), array.len());
    if !array.is_standard_layout() {
        return Array::from_vec(array.iter().copied().collect(), &shape);
    }
    // An array that was sliced in place still owns what was sliced away.
    let (mut elements, start) = array.into_raw_vec_and_offset();
    let start = start.unwrap_or(0);
    elements.truncate(start + len);
    Array::new(Data::Owned(elements, start), &shape)
}

/// Takes the elements without a copy, unless they are mapped or a clone shares them.
impl<T: Element> From<Array<T>> for ArrayD<T> {
    fn from(array: Array<T>) -> Self {
        let shape = array.shape().to_vec();
        let elements = match Arc::try_unwrap(array.0) {
            Ok(Inner { data: Data::Owned(mut elements, start), .. }) => {
                elements.drain(..start);
                elements
            }
            Ok(mapped) => Array(Arc::new(mapped)).to_vec(),
            Err(shared) => Array(shared).to_vec(),
        };
        Self::from_shape_vec(shape, elements).expect(FITS)
    }
}

impl<'a, T: Element> From<&'a Array<T>> for ArrayViewD<'a, T> {
    fn from(array: &'a Array<T>) -> Self {
        array.view()
    }
}
