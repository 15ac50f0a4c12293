//! The serializer that writes the compact form.

use std::{any::type_name, path::PathBuf};

use serde::{Serialize, Serializer, ser};

use super::{
    Small, Writer,
    collection::{self, ForeignSet, TypeName},
    compact::tag,
    digest::Inspector,
};

pub(super) const MAX_DEPTH: u16 = 128;
/// Options and newtypes add no nesting to the text, but a cycle of them must end too.
const MAX_WRAPPERS: u16 = 4 * MAX_DEPTH;

/// The name of a newtype around the bytes of a path that is not UTF-8.
pub(super) const RAW_TEXT: &str = "$memo::RawText";
/// The name of a newtype around a list of input files and the value that names them.
pub(super) const WITH_FILES: &str = "$memo::WithFiles";

/// Where the tokens go.
pub(super) trait Sink {
    type Error: ser::Error;

    /// Appends the low `len` bytes of `first`, whose other bytes are zero, and then `rest`. If
    /// `rest` is not empty, `len` is eight.
    fn token(&mut self, first: u64, len: usize, rest: &[u8]) -> WriteResult<Self>;

    /// Appends a token of `bytes` with their length.
    fn counted(&mut self, tag: u8, bytes: &[u8]) -> WriteResult<Self>;

    /// The `Writer`, for operations that rewrite earlier tokens, such as sorting. Any other sink
    /// returns an error.
    fn writer(&mut self) -> Result<&mut Writer, Self::Error>;

    /// Notes a file that counts by its content. Only a sink that has a `writer` is given any.
    fn note_file(&mut self, _path: PathBuf) {}

    /// Notes the type of a value that is about to be serialized.
    #[inline(always)]
    fn note_type(&mut self, _name: TypeName) {}
}

type WriteResult<S> = Result<(), <S as Sink>::Error>;

/// Whether `S` writes keys, for types that have a shorter spelling there.
#[inline]
pub(crate) fn is_for_keys<S>() -> bool {
    let given = typeid::of::<S>();
    given == typeid::of::<Encoder<'_, Small<'_>>>()
        || given == typeid::of::<Encoder<'_, Writer>>()
        || given == typeid::of::<Encoder<'_, Inspector>>()
}

/// The serializer of one value.
pub(super) struct Encoder<'a, S> {
    sink: &'a mut S,
    nesting: Nesting,
    value_type: TypeName,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: u16,
    wrappers: u16,
}

impl<'a, S: Sink> Encoder<'a, S> {
    #[inline(always)]
    pub(super) fn encode<T: Serialize + ?Sized>(sink: &'a mut S, value: &T) -> WriteResult<S> {
        sink.note_type(type_name::<T>);
        value.serialize(Self { sink, nesting: Nesting::default(), value_type: type_name::<T> })
    }

    #[inline(always)]
    fn tagged<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) -> WriteResult<S> {
        let (mut word, (first, rest)) = ([0; 8], bytes.split_at(N.min(7)));
        word[..first.len()].copy_from_slice(first);
        self.sink.token(u64::from_le_bytes(word) << 8 | u64::from(tag), first.len() + 1, rest)
    }

    #[inline(always)]
    fn inner<T: Serialize + ?Sized>(&mut self, value: &T) -> WriteResult<S> {
        let (sink, nesting) = (&mut *self.sink, self.nesting);
        sink.note_type(type_name::<T>);
        value.serialize(Encoder { sink, nesting, value_type: type_name::<T> })
    }

    #[inline]
    fn wrapped(&mut self, value: &(impl Serialize + ?Sized)) -> WriteResult<S> {
        if self.nesting.wrappers == MAX_WRAPPERS {
            return Err(too_deep());
        }
        self.nesting.wrappers += 1;
        self.inner(value)
    }

    #[inline(always)]
    fn open(
        mut self,
        tag: u8,
        variant: Option<&str>,
        sort: Sort,
    ) -> Result<Compound<'a, S>, S::Error> {
        if self.nesting.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.nesting.depth += 1;
        if let Some(variant) = variant {
            self.tagged(tag::MAP, [])?;
            self.sink.counted(tag::TEXT, variant.as_bytes())?;
        }
        self.tagged(tag, [])?;
        let start = if sort == Sort::No { 0 } else { self.sink.writer()?.len() };
        Ok(Compound { encoder: self, start, in_variant: variant.is_some(), sort })
    }
}

#[cold]
pub(super) fn too_deep<E: ser::Error>() -> E {
    E::custom(format_args!("the value nests deeper than {MAX_DEPTH}"))
}

macro_rules! widened {
    ($wide:ident: $($method:ident($type:ty)),*) => {$(
        #[inline(always)]
        fn $method(self, n: $type) -> WriteResult<S> {
            self.$wide(n.into())
        }
    )*};
}

impl<'a, S: Sink> Serializer for Encoder<'a, S> {
    type Ok = ();
    type Error = S::Error;
    type SerializeSeq = Compound<'a, S>;
    type SerializeTuple = Compound<'a, S>;
    type SerializeTupleStruct = Compound<'a, S>;
    type SerializeTupleVariant = Compound<'a, S>;
    type SerializeMap = Compound<'a, S>;
    type SerializeStruct = Compound<'a, S>;
    type SerializeStructVariant = Compound<'a, S>;

    widened!(serialize_u64: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32));
    widened!(serialize_i64: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32));

    #[inline(always)]
    fn serialize_u64(mut self, n: u64) -> WriteResult<S> {
        if n >> 56 != 0 {
            return self.tagged(tag::U64, n.to_le_bytes());
        }
        let (tag, len) = if n < 0x100 { (tag::U8, 2) } else { (tag::U56, 8) };
        self.sink.token(n << 8 | u64::from(tag), len, &[])
    }

    #[inline(always)]
    fn serialize_i64(mut self, n: i64) -> WriteResult<S> {
        match u64::try_from(n) {
            Ok(n) => self.serialize_u64(n),
            Err(_) => self.tagged(tag::I64, n.to_le_bytes()),
        }
    }

    fn serialize_u128(mut self, n: u128) -> WriteResult<S> {
        match u64::try_from(n) {
            Ok(n) => self.serialize_u64(n),
            Err(_) => self.tagged(tag::U128, n.to_le_bytes()),
        }
    }

    fn serialize_i128(mut self, n: i128) -> WriteResult<S> {
        match (u128::try_from(n), i64::try_from(n)) {
            (Ok(n), _) => self.serialize_u128(n),
            (_, Ok(n)) => self.serialize_i64(n),
            _ => self.tagged(tag::I128, n.to_le_bytes()),
        }
    }

    #[inline(always)]
    fn serialize_bool(mut self, truth: bool) -> WriteResult<S> {
        self.tagged(if truth { tag::TRUE } else { tag::FALSE }, [])
    }

    #[inline(always)]
    fn serialize_f32(mut self, x: f32) -> WriteResult<S> {
        self.tagged(tag::F32, if x.is_nan() { f32::NAN } else { x }.to_le_bytes())
    }

    #[inline(always)]
    fn serialize_f64(mut self, x: f64) -> WriteResult<S> {
        self.tagged(tag::F64, if x.is_nan() { f64::NAN } else { x }.to_le_bytes())
    }

    fn serialize_char(self, c: char) -> WriteResult<S> {
        self.serialize_str(c.encode_utf8(&mut [0; 4]))
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> WriteResult<S> {
        self.sink.counted(tag::TEXT, text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> WriteResult<S> {
        self.sink.counted(tag::BYTES, bytes)
    }

    #[inline]
    fn serialize_none(self) -> WriteResult<S> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> WriteResult<S> {
        self.tagged(tag::SOME, [])?;
        self.wrapped(value)
    }

    #[inline]
    fn serialize_unit(mut self) -> WriteResult<S> {
        self.tagged(tag::NULL, [])
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> WriteResult<S> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> WriteResult<S> {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        mut self,
        name: &'static str,
        value: &T,
    ) -> WriteResult<S> {
        if name != RAW_TEXT && name != WITH_FILES {
            return self.wrapped(value);
        }
        let start = self.sink.writer()?.len();
        self.wrapped(value)?;
        let writer = self.sink.writer()?;
        if name == WITH_FILES {
            let files = writer.unpack_files(start).map_err(ser::Error::custom)?;
            files.into_iter().for_each(|path| self.sink.note_file(path));
            return Ok(());
        }
        writer.bytes_mut()[start] = tag::TEXT;
        Ok(())
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> WriteResult<S> {
        let mut map = self.open(tag::MAP, None, Sort::No)?;
        map.field(variant, value)?;
        map.close()
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a, S>, S::Error> {
        let is_set = ForeignSet::of(self.value_type).is_some_and(ForeignSet::has_random_order);
        self.open(tag::LIST, None, if is_set { Sort::Items } else { Sort::No })
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Compound<'a, S>, S::Error> {
        self.open(tag::LIST, None, Sort::No)
    }

    #[inline]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, S::Error> {
        self.open(tag::LIST, None, Sort::No)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, S::Error> {
        self.open(tag::LIST, Some(variant), Sort::No)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a, S>, S::Error> {
        self.open(tag::MAP, None, Sort::Pairs)
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Compound<'a, S>, S::Error> {
        self.open(tag::OBJECT, None, Sort::No)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, S::Error> {
        self.open(tag::OBJECT, Some(variant), Sort::No)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> WriteResult<S> {
        let is_set = collection::is_standard_set::<I>()
            || ForeignSet::collected::<I>(self.value_type)
                .is_some_and(ForeignSet::has_random_order);
        let mut list = self.open(tag::LIST, None, if is_set { Sort::Items } else { Sort::No })?;
        items.into_iter().try_for_each(|item| list.item(&item))?;
        list.close()
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        pairs: I,
    ) -> WriteResult<S> {
        let sort = if collection::is_ordered_map::<I>() { Sort::No } else { Sort::Pairs };
        let mut map = self.open(tag::MAP, None, sort)?;
        pairs
            .into_iter()
            .try_for_each(|(key, value)| map.item(&key).and_then(|()| map.item(&value)))?;
        map.close()
    }
}

/// Whether to sort a collection. The discriminant is the number of values in each sorted item.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    No = 0,
    Items = 1,
    Pairs = 2,
}

/// A list, map or object that is being written.
pub(super) struct Compound<'a, S> {
    encoder: Encoder<'a, S>,
    start: usize,
    in_variant: bool,
    sort: Sort,
}

impl<S: Sink> Compound<'_, S> {
    #[inline(always)]
    fn item(&mut self, value: &(impl Serialize + ?Sized)) -> WriteResult<S> {
        self.encoder.inner(value)
    }

    #[inline(always)]
    fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> WriteResult<S> {
        self.encoder.sink.counted(tag::TEXT, name.as_bytes())?;
        self.item(value)
    }

    #[inline(always)]
    fn close(mut self) -> WriteResult<S> {
        if self.sort != Sort::No {
            self.encoder.sink.writer()?.sort(self.start, self.sort as usize);
        }
        if self.in_variant {
            self.encoder.tagged(tag::END, [])?;
        }
        self.encoder.tagged(tag::END, [])
    }
}

macro_rules! impl_compound {
    ($($trait:ident { $($method:ident($($name:ident)?) = $call:ident),+ })*) => {$(
        impl<S: Sink> ser::$trait for Compound<'_, S> {
            type Ok = ();
            type Error = S::Error;

            $(#[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> WriteResult<S> {
                self.$call($($name,)? value)
            })+

            #[inline(always)]
            fn end(self) -> WriteResult<S> {
                self.close()
            }
        }
    )*};
}

impl_compound! {
    SerializeSeq { serialize_element() = item }
    SerializeTuple { serialize_element() = item }
    SerializeTupleStruct { serialize_field() = item }
    SerializeTupleVariant { serialize_field() = item }
    SerializeMap { serialize_key() = item, serialize_value() = item }
    SerializeStruct { serialize_field(name) = field }
    SerializeStructVariant { serialize_field(name) = field }
}
