//! Takes the example `paid_labels` through real edits. These tests run cargo, so they are ignored
//! by default, and `.ci/steps/rebuilds` runs them.

mod api;
mod project;

use std::{collections::HashSet, process::Stdio};

use memo_tests::{on_threads, until};

use crate::binary::{Said, json, memo};
use project::Project;

const PANICKED: i32 = 101;
const RENAME_A_HELPER: (&str, &str) = ("exchange(", "round_trip(");
const CHANGE_THE_PROMPT: (&str, &str) = ("Is this review", "Think hard. Is this review");

impl Project {
    /// Checks that the program prints `tally` without a request, and again when its cheap caller
    /// is refreshed, so that every label is read.
    #[track_caller]
    fn is_free(&self, settings: &str, tally: &str) {
        for settings in [settings, "MEMO_MODE=refresh"] {
            assert_eq!(self.run(settings, 0).exits(0).stdout, tally);
        }
    }

    /// Checks that the program stops without a request, and that it names `way_on`.
    #[track_caller]
    fn stops(&self, way_on: &str) -> Said {
        self.run("", 0).exits(PANICKED).complains(way_on).complains("MEMO_REFRESH=labels")
    }
}

/// The `MEMO_ADOPT=…` that a stop printed.
fn offered_adoption(stop: &Said) -> &str {
    let mut words = stop.stderr.split([' ', '`', '\n', ',', ';']);
    words.find(|word| word.starts_with("MEMO_ADOPT=labels@")).expect(&stop.stderr)
}

#[test]
#[ignore = "runs cargo"]
fn in_a_week_of_work_only_the_real_change_is_paid_for() {
    let project = Project::new();
    let (root, api) = (&project.root, &project.api);

    // A kill. Once all four requests hang, every answer so far has been stored.
    api.state().silent_from = Some(100);
    let mut job = project.command("").stderr(Stdio::null()).spawn().unwrap();
    until(|| api.state().unanswered.len() == 4);
    job.kill().and_then(|()| job.wait()).unwrap();
    api.state().silent_from = None;
    api.state().failures = 5;
    project.run("", 200).exits(1).complains("200 of 300").complains("5 reviews have no label");
    let first = project.run("", 5).exits(0).complains("5 of 300").stdout;
    assert_eq!(first, api.tally(0));

    // A full cap, which stays recorded for the rest of the week, and a refresh of the caller.
    project.run("MEMO_MAX_SIZE=256KiB MEMO_MODE=refresh", 0).exits(0).complains("costly results");
    memo(root, "gc").exits(0);
    project.is_free("", &first);

    // A harmless refactoring, adopted as the stop says.
    project.edit(&[RENAME_A_HELPER]);
    project.is_free(offered_adoption(&project.stops("300")), &first);

    // A second one, adopted with the command.
    project.edit(&[("String::new()", "String::with_capacity(64)")]);
    project.stops("round_trip");
    memo(root, "adopt labels").exits(0);
    project.is_free("", &first);

    // A new field in the result. Adopting the edit is not enough, since the old values lack it.
    project.edit(&[
        ("pub label: String,", "pub label: String, pub is_checked: bool,"),
        ("label: label.into()", "label: label.into(), is_checked: false"),
    ]);
    project.stops("MEMO_ADOPT");
    memo(root, "adopt labels").exits(0);
    project.stops("migrate");
    let old_type = "#[derive(Serialize, Deserialize)]
        #[serde(rename = \"Answer\")]
        struct OldAnswer { label: String }
        const PROMPT";
    let migrate =
        "costly, migrate = |old: OldAnswer| Answer { label: old.label, is_checked: false },";
    project.edit(&[("const PROMPT", old_type), ("costly,", migrate)]);
    project.is_free("", &first);

    // A renamed parameter.
    project.edit(&[("text: &str", "review: &str"), ("{text}", "{review}")]);
    project.stops("MEMO_ADOPT");
    memo(root, "adopt labels").exits(0);
    project.stops("rename");
    project.edit(&[("costly,", "costly, rename(review = \"text\"),")]);
    project.is_free("", &first);
    assert_eq!(json(root, "gc --superseded --costly labels")["removed"]["entries"], 0);

    // A real change is paid for, once the user says so.
    project.edit(&[CHANGE_THE_PROMPT]);
    project.stops("PROMPT");
    let second = project.run("MEMO_REFRESH=labels", 300).exits(0).stdout;
    assert!(second == api.tally(300) && second != first);
    project.is_free("", &second);

    // Undoing it.
    project.edit(&[(CHANGE_THE_PROMPT.1, CHANGE_THE_PROMPT.0)]);
    project.is_free("", &first);

    let bill = api.state().bill.clone();
    assert_eq!((bill.len(), HashSet::<_>::from_iter(&bill).len()), (600, 600));
}

#[test]
#[ignore = "runs cargo"]
fn with_eight_workers_at_a_stop_no_body_runs() {
    let project = Project::new();
    let tally = project.run("", 300).exits(0).stdout;
    project.edit(&[RENAME_A_HELPER]);
    let stops = on_threads(8, |_| project.stops("300"));
    let adoption = offered_adoption(&stops[0]);
    assert!(stops.iter().all(|stop| offered_adoption(stop) == adoption));

    on_threads(8, |_| assert_eq!(project.run(adoption, 0).exits(0).stdout, tally));
    assert_eq!(project.api.state().requests, 300);
}
