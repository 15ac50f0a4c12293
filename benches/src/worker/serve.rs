//! The worker's side: times the calls, and checks each.

use std::{
    cell::Cell,
    io::{self, Write},
    ops::Deref,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use memo::Array;

use super::subject::{self, Subject};

thread_local! {
    /// Made before the clock starts, so that a miss is timed without the making of its value.
    static PREPARED: Cell<Option<Vec<f32>>> = const { Cell::new(None) };
    static BODY_RAN: Cell<bool> = const { Cell::new(false) };
}

/// The body of every subject.
pub(super) fn body() -> Vec<f32> {
    BODY_RAN.set(true);
    PREPARED.take().unwrap_or_default()
}

/// A subject's value, as far as a call checks it.
pub(super) trait Checked {
    /// Whether the body gives all of the value. If not, it gives one float to make the value from.
    const IS_PREPARED: bool = false;

    /// Its size in floats, and a number from its middle.
    fn len_and_middle(&self) -> (usize, Option<f32>);
}

impl<V: Deref<Target = [f32]>> Checked for V {
    const IS_PREPARED: bool = true;

    fn len_and_middle(&self) -> (usize, Option<f32>) {
        (self.len(), self.get(self.len() / 2).copied())
    }
}

/// `length` counts the floats in each value, or in the argument of a subject that takes some.
pub fn serve(subject: Subject, length: usize) -> anyhow::Result<()> {
    let floats = || {
        let mut random = fastrand::Rng::with_seed(0);
        (0..length).map(|_| random.f32()).collect::<Vec<_>>()
    };
    if matches!(subject, Subject::LooseMemo | Subject::LooseByte) {
        memo::__private::testing::set_pack_thresholds(usize::MAX, usize::MAX);
    }
    match subject {
        Subject::Memo | Subject::LooseMemo => answer(length, |key| Ok(subject::memo_vec(key))),
        Subject::Byte | Subject::LooseByte => answer(1, |key| {
            ensure!(subject::byte(key) == key as u8, "key {key} gave a wrong byte");
            Ok(vec![element_of(key)])
        }),
        Subject::MemoArray => answer(length, |key| Ok(subject::memo_array(key)?)),
        Subject::MemoArrays => answer(length, |key| Ok(subject::memo_arrays(key, length)?)),
        Subject::MemoStrings => answer(length, |key| Ok(subject::memo_strings(key, length))),
        Subject::Namespaced => answer(length, |key| Ok(subject::namespaced(key))),
        Subject::Cached => answer(length, |key| Ok(subject::cached_vec(key)?)),
        Subject::BareFile => answer(length, |key| Ok(subject::bare_file(key, false)?)),
        Subject::SyncedFile => answer(length, |key| Ok(subject::bare_file(key, true)?)),
        Subject::SliceKeyInMemory => {
            let floats = floats();
            answer(1, |key| Ok(subject::slice_key_in_memory(key, &floats)))
        }
        Subject::SliceKey => {
            let floats = floats();
            answer(1, |key| Ok(subject::slice_key(key, &floats)))
        }
        Subject::ArrayKey => {
            let floats = floats();
            // A new array each time, as one that was an argument before may know its digest.
            answer(1, |key| {
                Ok(subject::array_key(key, &Array::from_vec(floats.clone(), &[length])?))
            })
        }
        Subject::Joblib | Subject::JoblibMapped | Subject::JoblibKey | Subject::Diskcache => {
            bail!("{} is served by peers.py", subject.name())
        }
    }
}

fn answer<V: Checked>(
    length: usize,
    call: impl Fn(u64) -> anyhow::Result<V>,
) -> anyhow::Result<()> {
    for request in io::stdin().lines() {
        let request = request?;
        let (verb, keys) = request.split_once(' ').context("a request without keys")?;
        let mut spent = Duration::ZERO;
        for key in keys.split(' ') {
            let took = checked_call(key.parse()?, verb != "hit", length, &call)?;
            spent = if verb == "slowest-miss" { spent.max(took) } else { spent + took };
        }
        writeln!(io::stdout(), "{}", spent.as_secs_f64())?;
    }
    Ok(())
}

/// Never zero: the system would hand out such a value's pages without making them resident.
fn element_of(key: u64) -> f32 {
    (key % 1000) as f32 + 0.5
}

fn checked_call<V: Checked>(
    key: u64,
    should_miss: bool,
    length: usize,
    call: impl Fn(u64) -> anyhow::Result<V>,
) -> anyhow::Result<Duration> {
    let element = element_of(key);
    PREPARED.set(should_miss.then(|| vec![element; if V::IS_PREPARED { length } else { 1 }]));
    let began = Instant::now();
    let value = call(key)?;
    let (len, middle) = std::hint::black_box(value.len_and_middle());
    let spent = began.elapsed();
    let expected = if should_miss { "miss" } else { "hit" };
    ensure!(BODY_RAN.take() == should_miss, "the call with key {key} was no {expected}");
    ensure!(len == length && middle == Some(element), "key {key} gave a wrong value");
    Ok(spent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_false_hit_a_false_miss_and_a_wrong_value_are_errors() {
        let error = |result: anyhow::Result<_>| result.unwrap_err().to_string();
        let (uncached, constant) = (|_| Ok(body()), |_| Ok(vec![7.5]));
        assert!(checked_call(7, true, 1, uncached).is_ok());
        assert!(checked_call(7, false, 1, constant).is_ok());
        assert!(error(checked_call(7, false, 1, uncached)).ends_with("was no hit"));
        assert!(error(checked_call(7, true, 1, constant)).ends_with("was no miss"));
        assert!(error(checked_call(8, false, 1, constant)).ends_with("wrong value"));
    }
}
