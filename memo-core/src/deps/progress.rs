//! What a checkpoint keeps of a running body's dependencies and outputs.
//!
//! Each save adds only what is new. Once that is too long for a trailer, it becomes a bundle, which
//! the next save refers to. A later state of an output file replaces an earlier one.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    archive,
    attachments::Attachments,
    check::Checker,
    dependency::{Dependency, Subject, Use},
    digests::{self, Digest},
    filter::StoredPath,
    frame::Frame,
    input::Input,
    record::{self, Item, Record},
    recording::{Recording, Sieve, Start, Unsound},
    tree::Seen,
};
use crate::{
    platform,
    runtime::{self, sync::Mutex},
    staging,
    store::entry::{Field, Label},
};

/// What a checkpoint's trailer has besides its record.
#[derive(Serialize, Deserialize)]
struct Attempt {
    start: Start,
    /// The stamps of the key's inputs, if the save did not look at them again. They would show a
    /// change that has been undone.
    input_stamps: Option<Digest>,
    /// Of the paths of `outputs`, which need not be part of the key.
    outputs: Digest,
}

struct OutputFile {
    /// Its quick stamp at the last save, or zero if that does not vouch for its content.
    stamp: u64,
    /// Whether the checkpoint has its state.
    is_saved: bool,
}

pub(crate) struct Progress {
    frame: Arc<Frame>,
    start: Arc<Mutex<Start>>,
    inputs: Vec<Arc<Input>>,
    input_stamps: Digest,
    attachments: Attachments,
    /// What the last save held, and how many of the frame's uses and bundles that covers.
    saved: Vec<Item>,
    saved_counts: (usize, usize),
    /// The bundles that only this checkpoint refers to.
    pieces: Vec<Digest>,
    /// Those of the checkpoint that the body resumed from.
    resumed_pieces: Vec<Digest>,
    outputs: Vec<PathBuf>,
    files: HashMap<PathBuf, OutputFile>,
    /// When all inputs and output files were last looked at, and how long that took.
    last_full_look: Option<(Instant, Duration)>,
}

impl Progress {
    pub(crate) fn new(
        recording: &Recording,
        inputs: Vec<Arc<Input>>,
        mut attachments: Attachments,
    ) -> Self {
        // A checkpoint stays on this machine.
        attachments.tiers.truncate(1);
        let (frame, start) = (recording.frame.clone(), recording.start.clone());
        let outputs = frame.filter.outputs().map(PathBuf::from).collect();
        let (saved, saved_counts, pieces, files, last_full_look) = Default::default();
        let stamps = Vec::from_iter(inputs.iter().flat_map(|input| input.stamps()));
        let input_stamps = digests::of_bytes(stamps.as_flattened());
        Self {
            frame,
            start,
            inputs,
            input_stamps,
            attachments,
            saved,
            saved_counts,
            pieces,
            resumed_pieces: Vec::new(),
            outputs,
            files,
            last_full_look,
        }
    }

    /// Writes into `label` what must hold for the body to resume from here.
    pub(crate) fn save(&mut self, label: &mut Label) -> Result<(), Unsound> {
        let collected = self.frame.collected();
        collected.taint.clone().map_or(Ok(()), |why| Err(Unsound(why.to_string())))?;
        let (uses, bundles) = (
            collected.uses[self.saved_counts.0..].to_vec(),
            collected.bundles[self.saved_counts.1..].to_vec(),
        );
        let (counts, aged_from) =
            ((collected.uses.len(), collected.bundles.len()), collected.aged_from);
        drop(collected);

        // A look at everything may take a twentieth of the body's time.
        let looked = Instant::now();
        let is_full = self
            .last_full_look
            .is_none_or(|(at, took)| took < Duration::from_millis(1) || at.elapsed() > 20 * took);
        let frame = self.frame.clone();
        let Frame { filter, context, .. } = &*frame;
        if is_full && !self.inputs.iter().all(|input| input.is_unchanged(context, filter)) {
            return Err(Unsound("an input file changed".into()));
        }
        let (outputs, uses): (Vec<_>, Vec<_>) =
            uses.into_iter().partition(|used| used.dependency.is_output());
        let start = *self.start.lock();
        let new_outputs = outputs.iter().filter_map(|used| used.dependency.subject.path(filter));
        let new_outputs: Vec<_> = new_outputs.map(PathBuf::from).collect();
        let mut new = Vec::new();
        if !(uses.is_empty() && bundles.is_empty()) {
            let mut sieve = Sieve::new(&frame, start, &self.inputs);
            sieve.add_outputs(&new_outputs);
            new = sieve.sift(&uses, &bundles, usize::MAX)?.items;
        }
        // The resumed call must know them as outputs, though only their files' states count here.
        new.extend(
            new_outputs.iter().map(|path| marker(Subject::Produced(StoredPath(path.clone())))),
        );
        let known = self.outputs.len();
        self.outputs.extend(new_outputs);
        let declared = filter.outputs.len();
        for index in (0..declared).chain(if is_full { declared } else { known }..self.outputs.len())
        {
            // A callee that was a hit has written nothing, yet the body relies on its outputs.
            let since = (index < declared).then_some(start);
            self.note_written(&self.outputs[index].clone(), since, is_full, &mut new)?;
        }
        if is_full {
            let gone = self.files.extract_if(|path, file| file.is_saved && !path.exists());
            new.extend(gone.map(|(path, _)| marker(Subject::Output(StoredPath(path)))));
            self.last_full_look = Some((Instant::now(), looked.elapsed()));
        }

        self.saved.extend(new);
        if !record::is_short(&self.saved) {
            self.saved.push(marker(Subject::Marker(runtime::unique_name())));
            let piece = record::Bundle::of(std::mem::take(&mut self.saved));
            self.pieces.push(piece.digest);
            self.saved.push(Item::Many(piece));
        }
        self.saved_counts = counts;
        let record = Record { aged_from, shared: self.saved.clone(), ..Record::default() };
        self.attachments.store(&record, 0);
        record.write(label);
        let (input_stamps, outputs) =
            ((!is_full).then_some(self.input_stamps), self.output_paths());
        label
            .extras
            .insert(Field::Attempt, record::encode(&Attempt { start, input_stamps, outputs }));
        Ok(())
    }

    /// Adds the state of each file at or below `top` that is new since the last save, and
    /// was written `since` the call's start if that is given.
    /// Unless the look `is_full`, files that were settled then are taken to be unchanged: if they
    /// are not, the checkpoint is lost, but no result is wrong.
    fn note_written(
        &mut self,
        top: &Path,
        since: Option<Start>,
        is_full: bool,
        new: &mut Vec<Item>,
    ) -> Result<(), Unsound> {
        let unreadable =
            |error: &dyn std::fmt::Display| Unsound(format!("an output had no digest ({error})"));
        let mut next = vec![(archive::within(top, Path::new("")), true)];
        while let Some((path, must_look)) = next.pop() {
            let known = self.files.get(&path).filter(|file| file.is_saved || since.is_some());
            let known = known.map_or(0, |file| file.stamp);
            if !(is_full || must_look) && known != 0 {
                continue;
            }
            let Ok(metadata) = path.metadata() else { continue };
            if metadata.is_dir() && (must_look || !path.is_symlink()) {
                for child in fs::read_dir(&path).map_err(|error| unreadable(&error))? {
                    let name = child.map_err(|error| unreadable(&error))?.file_name();
                    next.extend((!staging::is_staged(&name)).then(|| (path.join(name), false)));
                }
            } else if metadata.is_file() && known != digests::quick_stamp(&metadata) {
                let is_saved =
                    since.is_none_or(|start| start.may_precede(platform::changed(&metadata)));
                let mut stamp = digests::quick_stamp(&metadata);
                if is_saved {
                    let subject = Subject::Output(StoredPath(path.clone()));
                    let seen = subject
                        .look(&self.frame.context, &self.frame.filter)
                        .map_err(|error| unreadable(&error))?;
                    stamp = seen.stamp;
                    new.push(Item::One(Dependency::new(subject, &seen)));
                }
                self.files.insert(path, OutputFile { stamp, is_saved });
            }
        }
        Ok(())
    }

    fn output_paths(&self) -> Digest {
        digests::of_bytes(&record::encode(&self.frame.filter.outputs))
    }

    /// If all that the checkpoint with this label depends on is unchanged, and `accept` takes its
    /// value, those dependencies join the running call's.
    pub(crate) fn resume<T>(
        &mut self,
        label: &Label,
        accept: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let Attempt { start, input_stamps, outputs } =
            record::decode(label.extras.get(&Field::Attempt)?)?;
        (outputs == self.output_paths()
            && input_stamps.is_none_or(|stamps| stamps == self.input_stamps))
        .then_some(())?;
        let saved = Record::read(label).ok()?.unwrap_or_default();
        let (mut needed, mut outputs, mut pieces) = (Vec::new(), HashMap::new(), Vec::new());
        // From the latest save back, so the first state of an output that is met is the one that counts.
        let mut open = vec![saved.shared.iter()];
        while let Some(next) = open.last_mut().map(DoubleEndedIterator::next_back) {
            match next {
                None => drop(open.pop()),
                Some(Item::One(it)) if it.is_output() => {
                    _ = outputs.entry(&it.subject).or_insert(it)
                }
                Some(Item::One(it)) if matches!(it.subject, Subject::Marker(_)) => {}
                Some(Item::Many(bundle)) if is_piece(self.attachments.load(bundle)?) => {
                    pieces.push(bundle.digest);
                    open.push(bundle.loaded().iter());
                }
                Some(item) => needed.push(item.clone()),
            }
        }
        let states = outputs.values().map(|output| Item::One((*output).clone()));
        let whole =
            Record { shared: needed.iter().cloned().chain(states).collect(), ..Record::default() };
        let (filter, passed) = (&Default::default(), &mut Default::default());
        Checker { context: &self.frame.context, filter, attachments: &self.attachments, passed }
            .check(&whole, false)
            .ok()?;
        let value = accept()?;

        let mut collected = self.frame.collected();
        for item in needed.iter().rev() {
            if let Item::One(it) = item
                && let Subject::Produced(path) = &it.subject
            {
                collected.add(Use::of_output(&path.0));
            } else {
                collected.add_item(item);
            }
        }
        saved.aged_from.inspect(|from| collected.age(*from));
        *self.start.lock() = start;
        self.resumed_pieces.extend(pieces.into_iter().filter(|it| !self.pieces.contains(it)));
        Some(value)
    }

    /// A new save has replaced the checkpoint that the body resumed from.
    pub(crate) fn discard_resumed(&mut self) {
        self.attachments.remove(&std::mem::take(&mut self.resumed_pieces));
    }

    /// Removes what only the checkpoint referred to.
    pub(crate) fn discard(&mut self) {
        self.discard_resumed();
        self.attachments.remove(&std::mem::take(&mut self.pieces));
    }
}

/// A dependency that has no digest.
fn marker(subject: Subject) -> Item {
    Item::One(Dependency::new(subject, &Seen::of(None)))
}

fn is_piece(items: &[Item]) -> bool {
    matches!(items.last(), Some(Item::One(last)) if matches!(last.subject, Subject::Marker(_)))
}
