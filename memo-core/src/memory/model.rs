//! The table's lock, under many orders of its threads. `.ci/steps/model` runs this.

use std::sync::Arc;

use shuttle::thread::yield_now;

use super::lock::ShardedLock;
use crate::runtime::{
    sync::model::{check, on_threads},
    thread_slot,
};

type Pair = ShardedLock<[u32; 2]>;

/// Other threads get a turn halfway through each read and write.
fn read(lock: &Pair, slot: usize) -> u32 {
    thread_slot::assign(slot);
    let halves = lock.read(|pair| Some([pair[0], (yield_now(), pair[1]).1]));
    let [first, second] = halves.expect("a read finds the data");
    assert_eq!(first, second, "half of a write was seen");
    first
}

fn add_one(lock: &Pair) -> u32 {
    lock.write(|pair| {
        pair[0] += 1;
        yield_now();
        pair[1] += 1;
        pair[1]
    })
}

#[test]
fn a_reader_sees_whole_writes_in_order_and_no_write_is_lost() {
    for slots in [[0, 1, 2], [0, 0, 1], [0, 0, 0]] {
        check(move || {
            let lock = Arc::new(Pair::new([0, 0]));
            let shared = lock.clone();
            on_threads(3, move |thread| {
                let before = read(&shared, slots[thread]);
                let written = if thread > 0 { add_one(&shared) } else { before };
                assert!(before <= written && written <= read(&shared, slots[thread]));
            });
            assert_eq!(read(&lock, 0), 2);
        });
    }
}

/// A `fork` relies on this.
#[test]
fn no_slot_is_in_use_while_the_lock_is_held_exclusively() {
    check(|| {
        let lock = Pair::new([0, 0]);
        on_threads(3, move |thread| match thread {
            0 => {
                let data = lock.exclusive();
                yield_now();
                assert_eq!(Arc::strong_count(&data), 1);
            }
            _ => assert_eq!([read(&lock, thread), read(&lock, 1)], [0, 0]),
        });
    });
}
