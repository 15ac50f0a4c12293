use crate::sandbox::{Sandbox, fails, succeeds};

const PROGRAM: &str = env!("CARGO_BIN_EXE_paid_labels");

#[test]
fn a_second_run_asks_for_the_failures_alone_and_a_third_for_nothing() {
    let sandbox = Sandbox::new();
    fails(
        &mut sandbox.command(PROGRAM),
        &["300 of 300 reviews are left", "got 300 requests", "3 reviews have no label yet"],
    );
    for left in [3, 0] {
        let output = succeeds(&mut sandbox.command(PROGRAM));
        let expected =
            format!("{left} of 300 reviews are left to pay for\nthe API got {left} requests\n");
        assert_eq!(output.stderr, expected);
        assert_eq!(output.stdout, " 100 mixed\n 100 negative\n 100 positive\n");
    }
}

#[test]
fn a_bad_address_is_named() {
    fails(Sandbox::new().command(PROGRAM).arg("nowhere"), &["\"nowhere\" is no address"]);
}
