//! The project is built without the feature `zstd`, which the tests themselves have.

use crate::{MAIN, scratch::Scratch};

fn program(option: &str) -> String {
    format!(
        r#"
        #[memo::memoize(disk, version = "@0123456789abcdef", {option})]
        fn compressed() -> String {{
            "computed".into()
        }}

        fn main() {{
            assert_eq!(compressed(), "computed");
        }}"#
    )
}

#[test]
fn without_the_feature_the_option_is_an_error_and_a_compressed_entry_is_a_miss() {
    let mut scratch = Scratch::new();
    scratch.write(MAIN, &program("compress"));
    let errors = scratch.errors();
    assert!(errors.contains("`compress` needs memo's feature `zstd`"), "{errors}");
    assert!(errors.contains(r#"add `features = ["zstd"]`"#), "{errors}");

    scratch.write(MAIN, &program(""));
    scratch.fill_from("tests/format/v1-values");
    let reasons = scratch.reasons();
    assert!(reasons.contains("stored compressed, and this program lacks"), "{reasons}");
}
