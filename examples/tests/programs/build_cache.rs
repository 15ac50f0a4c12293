use crate::sandbox::{Sandbox, succeeds};

#[test]
#[ignore = "needs make and gcc"]
fn each_polynomial_is_compiled_once_whatever_the_folder() {
    let sandbox = Sandbox::new();
    for (last, verb, value) in [("1", "compiled", 7), ("1", "restored", 7), ("-1", "compiled", 5)] {
        let mut command = sandbox.command(env!("CARGO_BIN_EXE_build_cache"));
        let stdout = succeeds(command.args(["2", last])).stdout;
        assert!(
            stdout.starts_with(verb) && stdout.ends_with(&format!("p(3) = {value}\n")),
            "{stdout}"
        );
    }
}
