//! A part of a large value that still has the value's type. Decoding the pieces one after another
//! shows that a codec gives back every item, with no copy of the whole value in memory.
//!
//! A piece has one slice of each outermost long list, map, string or byte string, and all else.

use std::{any::type_name, ops::Range};

use serde::{Serialize, Serializer, ser};

use super::nested::LargeData;
use crate::store::entry::MAP_FROM;

/// How many pieces a value has. A list or a map of this many items is long.
pub(super) const PIECES: usize = 16;

pub(super) struct Piece<'a, T: ?Sized> {
    pub(super) value: &'a T,
    pub(super) index: usize,
}

impl<T: Serialize + ?Sized> Serialize for Piece<'_, T> {
    fn serialize<S: Serializer>(&self, inner: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(Cutter { inner, index: self.index })
    }
}

/// Passes the piece with this index on to `inner`.
struct Cutter<S> {
    inner: S,
    index: usize,
}

impl<S> Cutter<S> {
    fn slice(&self, len: usize) -> Range<usize> {
        let bound = |index: usize| (len as u128 * index as u128 / PIECES as u128) as usize;
        bound(self.index)..bound(self.index + 1)
    }

    fn slice_of_items(&self, len: Option<usize>) -> Option<Range<usize>> {
        len.filter(|len| *len >= PIECES).map(|len| self.slice(len))
    }

    /// The data of an `Array` that stays inline is shorter than this, and must not be cut.
    fn slice_of_bytes(&self, len: usize) -> Range<usize> {
        if len as u64 >= MAP_FROM { self.slice(len) } else { 0..len }
    }
}

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! cut_content {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($argument: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument,)* &Piece { value, index: self.index })
        }
    )*};
}

macro_rules! cut_each {
    ($($method:ident($($argument:ident: $type:ty),*) -> $compound:ident;)*) => {$(
        type $compound = Compound<S::$compound>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$compound, S::Error> {
            Ok(Compound { inner: self.inner.$method($($argument),*)?, index: self.index, slice: None, at: 0 })
        }
    )*};
}

impl<S: Serializer> Serializer for Cutter<S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeSeq = Compound<S::SerializeSeq>;
    type SerializeMap = Compound<S::SerializeMap>;

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }

    pass_on! {
        serialize_bool(value: bool); serialize_char(value: char);
        serialize_u8(n: u8); serialize_u16(n: u16); serialize_u32(n: u32); serialize_u64(n: u64);
        serialize_i8(n: i8); serialize_i16(n: i16); serialize_i32(n: i32); serialize_i64(n: i64);
        serialize_u128(n: u128); serialize_i128(n: i128); serialize_f32(x: f32); serialize_f64(x: f64);
        serialize_none(); serialize_unit(); serialize_unit_struct(name: &'static str);
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str);
    }

    cut_content! {
        serialize_some();
        serialize_newtype_struct(name: &'static str);
        serialize_newtype_variant(name: &'static str, index: u32, variant: &'static str);
    }

    cut_each! {
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_tuple_struct(name: &'static str, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, len: usize) -> SerializeTupleVariant;
        serialize_struct(name: &'static str, len: usize) -> SerializeStruct;
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, len: usize) -> SerializeStructVariant;
    }

    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        let Range { start, end } = self.slice_of_bytes(text.len());
        let boundary = |from| (from..text.len()).find(|at| text.is_char_boundary(*at));
        let [start, end] = [start, end].map(|at| boundary(at).unwrap_or(text.len()));
        self.inner.serialize_str(&text[start..end])
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<S::Ok, S::Error> {
        let slice = self.slice_of_bytes(bytes.len());
        self.inner.serialize_bytes(&bytes[slice])
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Self::SerializeSeq, S::Error> {
        let slice = self.slice_of_items(len);
        let inner = self.inner.serialize_seq(slice.as_ref().map(Range::len).or(len))?;
        Ok(Compound { inner, index: self.index, slice, at: 0 })
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        let slice = self.slice_of_items(len);
        let inner = self.inner.serialize_map(slice.as_ref().map(Range::len).or(len))?;
        Ok(Compound { inner, index: self.index, slice, at: 0 })
    }

    /// Goes straight to the slice, which takes no time in a `Vec`.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<S::Ok, S::Error> {
        use ser::SerializeSeq;
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        let mut list = self.serialize_seq(most.filter(|most| *most == least))?;
        let slice = list.slice.clone().unwrap_or(0..usize::MAX);
        list.at = slice.start;
        items
            .take(slice.end)
            .skip(slice.start)
            .try_for_each(|item| list.serialize_element(&item))?;
        list.end()
    }
}

/// Passes on the items in `slice` whole or, if there is no slice, a piece of each item.
struct Compound<C> {
    inner: C,
    index: usize,
    slice: Option<Range<usize>>,
    /// The position of the next item.
    at: usize,
}

/// `$step` is what a call adds to the position.
macro_rules! impl_compound {
    ($($trait:ident { $($method:ident($($name:ident)?) += $step:literal),+ } $($skip:ident)?;)*) => {$(
        impl<C: ser::$trait> ser::$trait for Compound<C> {
            type Ok = C::Ok;
            type Error = C::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), C::Error> {
                let is_kept = self.slice.as_ref().map(|slice| slice.contains(&self.at));
                self.at += $step;
                match is_kept {
                    Some(false) => Ok(()),
                    None if !LargeData::is_named(type_name::<T>()) => {
                        self.inner.$method($($name,)? &Piece { value, index: self.index })
                    }
                    _ => self.inner.$method($($name,)? value),
                }
            })+

            $(fn $skip(&mut self, name: &'static str) -> Result<(), C::Error> {
                self.inner.$skip(name)
            })?

            fn end(self) -> Result<C::Ok, C::Error> {
                self.inner.end()
            }
        }
    )*};
}

impl_compound! {
    SerializeSeq { serialize_element() += 1 };
    SerializeTuple { serialize_element() += 1 };
    SerializeTupleStruct { serialize_field() += 1 };
    SerializeTupleVariant { serialize_field() += 1 };
    SerializeMap { serialize_key() += 0, serialize_value() += 1 };
    SerializeStruct { serialize_field(name) += 1 } skip_field;
    SerializeStructVariant { serialize_field(name) += 1 } skip_field;
}
