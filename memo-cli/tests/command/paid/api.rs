//! The paid API as the tests play it: it keeps a bill, and can fail or fall silent on demand.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
};

pub struct Api {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Every request, answered or not.
    pub requests: usize,
    /// The prompt and the text of each answer.
    pub bill: Vec<(String, String)>,
    /// How many of the next requests fail.
    pub failures: usize,
    /// Once the bill is this long, requests get no reply.
    pub silent_from: Option<usize>,
    pub unanswered: Vec<TcpStream>,
}

fn label(prompt: &str, text: &str) -> String {
    format!("{}-{}", prompt.len(), text.len() % 7)
}

impl Api {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = api.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines: Vec<_> = BufReader::new(&stream).lines().take(2).flatten().collect();
                if let Ok([prompt, text]) = <[String; 2]>::try_from(lines) {
                    state.lock().unwrap().reply(stream, prompt, text);
                }
            }
        });
        api
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// What the example must print for the 300 answers on the bill from position `first`.
    pub fn tally(&self, first: usize) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for (prompt, text) in &self.state().bill[first..first + 300] {
            *counts.entry(label(prompt, text)).or_default() += 1;
        }
        counts.iter().map(|(label, count)| format!("{count:4} {label}\n")).collect()
    }
}

impl State {
    fn reply(&mut self, mut stream: TcpStream, prompt: String, text: String) {
        self.requests += 1;
        if self.silent_from == Some(self.bill.len()) {
            self.unanswered.push(stream);
        } else if self.failures > 0 {
            self.failures -= 1;
            writeln!(stream, "overloaded").unwrap();
        } else {
            writeln!(stream, "ok {}", label(&prompt, &text)).unwrap();
            self.bill.push((prompt, text));
        }
    }
}
