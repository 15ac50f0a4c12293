//! Random call graphs over files, under random edits, always give what the plain functions would.

use std::{
    fs,
    path::{Path, PathBuf},
};

use fastrand::Rng;
use futures_executor::block_on;
use memo::memoize;
use memo_tests::{Root, Runs};
use rayon::prelude::*;

use crate::write;

const NODES: usize = 14;
const FILES: usize = 10;
static BODIES: Runs = Runs::new();

#[derive(Clone, Copy)]
enum Kind {
    Memory,
    Disk,
    Both,
    Async,
    Batch,
    Parallel,
    ParallelOnDisk,
    Scoped,
}

struct Node {
    kind: Kind,
    /// A file that the node reads: declared by `files`, or else by `depends_on`.
    file: PathBuf,
    /// Later nodes, of which the file's content picks some.
    callees: Vec<usize>,
}

struct Graph {
    root: Root,
    nodes: Vec<Node>,
}

/// A missing file is an `Err`, which callers swallow.
type Value = Result<u64, ()>;

impl Graph {
    fn random(rng: &mut Rng) -> Self {
        use Kind::*;
        let root = Root::new();
        let mut node = |index: usize| Node {
            kind: [Memory, Disk, Both, Async, Batch, Parallel, ParallelOnDisk, Scoped]
                [rng.usize(..8)],
            file: root.beside(&rng.usize(..FILES).to_string()),
            callees: (index + 1..NODES).filter(|_| rng.u8(..10) < 3).collect(),
        };
        Self { nodes: (0..NODES).map(&mut node).collect(), root }
    }

    /// What every node computes. `values` gives those of its callees.
    fn body(&self, index: usize, values: impl FnOnce(&[usize]) -> Vec<Value>) -> Value {
        let Node { file, callees, .. } = &self.nodes[index];
        let own: u64 = fs::read_to_string(file).map_err(drop)?.parse().unwrap();
        let picked = Vec::from_iter(
            callees.iter().copied().filter(|callee| !(own + *callee as u64).is_multiple_of(4)),
        );
        Ok(values(&picked)
            .into_iter()
            .fold(own, |all, value| all.wrapping_mul(31).wrapping_add(value.unwrap_or(7))))
    }

    fn plain(&self, index: usize) -> Value {
        self.body(index, |callees| callees.iter().map(|callee| self.plain(*callee)).collect())
    }

    fn in_turn(&self, index: usize) -> Value {
        memo::depends_on(&self.nodes[index].file);
        BODIES
            .of(self
                .body(index, |callees| callees.iter().map(|callee| self.call(*callee)).collect()))
    }

    fn in_parallel(&self, index: usize) -> Value {
        BODIES.of(self
            .body(index, |callees| callees.par_iter().map(|callee| self.call(*callee)).collect()))
    }

    fn call(&self, index: usize) -> Value {
        let file = &self.nodes[index].file;
        match self.nodes[index].kind {
            Kind::Memory => graph_memory(self, file, index),
            Kind::Disk => graph_disk(self, index),
            Kind::Both => graph_both(self, index),
            Kind::Async => block_on(Box::pin(graph_async(self, index))),
            Kind::Batch => graph_batch(self, &[index])[0],
            Kind::Parallel => graph_parallel(self, file, index),
            Kind::ParallelOnDisk => graph_parallel_on_disk(self, index),
            Kind::Scoped => graph_scoped(self, index),
        }
    }
}

#[memoize(skip(graph))]
fn graph_memory(graph: &Graph, file: &Path, index: usize) -> Value {
    graph.in_turn(index)
}

#[memoize(disk, version = 1, skip(graph), dir = graph.root)]
fn graph_disk(graph: &Graph, index: usize) -> Value {
    graph.in_turn(index)
}

#[memoize(disk, memory, version = 1, skip(graph), dir = graph.root)]
fn graph_both(graph: &Graph, index: usize) -> Value {
    graph.in_turn(index)
}

#[memoize(disk, version = 1, skip(graph), dir = graph.root)]
async fn graph_async(graph: &Graph, index: usize) -> Value {
    // An executor cannot run inside another, so the callees get a thread.
    std::thread::scope(|scope| scope.spawn(|| graph.in_turn(index)).join().unwrap())
}

#[memoize(disk, version = 1, skip(graph), dir = graph.root, batch = indices)]
fn graph_batch(graph: &Graph, indices: &[usize]) -> Vec<Value> {
    indices.iter().map(|index| graph.in_turn(*index)).collect()
}

#[memoize(skip(graph), files(file), wait = "50ms")]
fn graph_parallel(graph: &Graph, file: &Path, index: usize) -> Value {
    graph.in_parallel(index)
}

#[memoize(disk, version = 1, skip(graph), dir = graph.root, files(graph.nodes[index].file), wait = "50ms")]
fn graph_parallel_on_disk(graph: &Graph, index: usize) -> Value {
    graph.in_parallel(index)
}

#[memoize(skip(graph), namespace = &*graph.root)]
fn graph_scoped(graph: &Graph, index: usize) -> Value {
    std::thread::scope(|scope| scope.spawn(|| graph.in_turn(index)).join().unwrap())
}

#[test]
fn no_hit_in_a_random_call_graph_differs_from_the_plain_functions() {
    let program = memo_tests::Program::new(|| {
        // Workers wait for keys that others compute on top of their own, until a stall is seen.
        memo::__private::testing::shorten_periods(50);
        rayon::ThreadPoolBuilder::new().num_threads(6).build_global().unwrap();
        let (mut calls, mut hits) = (0, 0);
        for seed in 0..12 {
            let mut rng = Rng::with_seed(seed);
            let graph = Graph::random(&mut rng);
            (0..FILES).for_each(|file| write(graph.root.beside(&file.to_string()), rng.u8(..4)));
            for step in 0..12 {
                let expected = Vec::from_iter((0..4).map(|top| graph.plain(top)));
                let found: Vec<_> = (0..4).into_par_iter().map(|top| graph.call(top)).collect();
                assert_eq!(found, expected, "seed {seed}, step {step}");
                let (top, bodies) = (rng.usize(..4), BODIES.count());
                assert_eq!(graph.call(top), expected[top], "seed {seed}, step {step}");
                (calls, hits) = (calls + 1, hits + usize::from(BODIES.count() == bodies));
                let file = graph.root.beside(&rng.usize(..FILES).to_string());
                match rng.u8(..5) {
                    4 => drop(fs::remove_file(file)),
                    value => write(file, value),
                }
            }
        }
        assert!(3 * hits > 2 * calls, "only {hits} of {calls} repeated calls were hits");
    });
    program.run(&Root::new());
}
