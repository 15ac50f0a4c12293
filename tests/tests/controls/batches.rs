use memo::memoize;
use memo_tests::{Root, Runs};

use crate::block_on;

#[test]
fn the_controls_of_a_batch_answer_for_each_item() {
    #[memoize(memory, disk, version = 1, batch = items, controls(peek, forget, contains))]
    fn scaled(by: u32, items: &[u32]) -> Result<Vec<u32>, ()> {
        Ok(items.iter().map(|item| item * by).collect())
    }
    let all = Vec::from_iter(0..600);
    Root::new().scope(|| {
        assert_eq!(scaled(2, &[1, 300, 599]), Ok(vec![2, 600, 1198]));
        let expected = Vec::from_iter(all.iter().map(|item| [1, 300, 599].contains(item)));
        assert_eq!(scaled_contains(2, &all), expected);
        assert_eq!(scaled_peek(2, &[300, 2, 300]), [Some(600), None, Some(600)]);
        assert_eq!((scaled_contains(3, &[1]), scaled_contains(2, &[])), (vec![false], vec![]));
        assert_eq!(scaled_forget(2, &[1, 1, 2]), 1);
        assert_eq!((scaled_forget(2, &all), scaled_forget(2, &all)), (2, 0));
        assert_eq!(scaled_peek(2, &[1, 599]), [None, None]);
    });
}

#[test]
fn an_async_batch_refreshes_only_the_given_items() {
    static RUNS: Runs = Runs::new();
    #[memoize(disk, version = 1, batch = texts, controls(peek, forget, contains, refresh))]
    async fn stamped(texts: Vec<String>) -> Vec<usize> {
        texts.iter().map(|_| RUNS.add()).collect()
    }
    let texts = |letters: &str| Vec::from_iter(letters.chars().map(String::from));
    Root::new().scope(|| {
        assert_eq!(block_on(stamped(texts("ab"))), [1, 2]);
        assert_eq!(block_on(stamped_refresh(texts("bb"))), [3, 3]);
        assert_eq!(block_on(stamped_peek(texts("abc"))), [Some(1), Some(3), None]);
        assert_eq!(block_on(stamped_forget(texts("ac"))), 1);
        assert_eq!(block_on(stamped_contains(texts("ab"))), [false, true]);
    });
}
