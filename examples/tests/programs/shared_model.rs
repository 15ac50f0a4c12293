use std::collections::HashSet;

use crate::sandbox::{Sandbox, succeeds};

#[test]
fn models_are_loaded_once_and_unloaded_when_they_do_not_fit_or_are_idle() {
    let output = succeeds(&mut Sandbox::new().command(env!("CARGO_BIN_EXE_shared_model")));
    let lines = |part| output.stdout.lines().filter(move |line| line.contains(part));
    assert_eq!(lines("loading").count(), 3);
    assert_eq!(lines(" at 0x").count(), 8);
    assert_eq!(lines(" at 0x").collect::<HashSet<_>>().len(), 2, "one address for each model");
    output.counted("cache:", 6, 2);
    let (before, after) = output.stdout.split_once("only that one is used").unwrap();
    assert_eq!([before, after].map(|part| part.matches("unloaded").count()), [1, 1]);
    assert_eq!(lines("unloaded rust").count(), 0);
}
