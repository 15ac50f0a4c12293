//! A test's own part of each real server, and a look at it through the servers' usual clients.

use std::{
    env,
    io::Write,
    process::{Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use memo_tests::Program;

pub const ACCESS_KEY: &str = "memo-test-key";
pub const SECRET: &str = "memo-test-secret";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Redis,
    S3,
}

/// An empty database of Redis, or an empty prefix in S3's bucket.
#[derive(Clone, Debug)]
pub struct Server {
    pub kind: Kind,
    pub port: u16,
    place: String,
}

/// What the script sets.
pub fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/steps/remote"))
}

pub fn on_both(test: impl Fn(&Server) + Sync) {
    std::thread::scope(|scope| {
        for server in [Kind::Redis, Kind::S3].map(Server::new) {
            let (thread, test) = (std::thread::Builder::new().name(format!("{server:?}")), &test);
            thread.spawn_scoped(scope, move || test(&server)).unwrap();
        }
    });
}

/// Runs a client, and returns what it printed.
pub fn output(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stdout));
    output.stdout
}

/// A signed request to S3.
pub fn curl(url: &str) -> Command {
    let mut command = Command::new("curl");
    command.args(["-fsS", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user"]);
    command.arg(format!("{ACCESS_KEY}:{SECRET}"));
    command.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", url]);
    command
}

impl Server {
    pub fn new(kind: Kind) -> Self {
        static PLACES: AtomicUsize = AtomicUsize::new(1);
        let name = if kind == Kind::Redis { "TEST_REDIS_PORT" } else { "TEST_S3_PORT" };
        let (port, number) = (setting(name).parse().unwrap(), PLACES.fetch_add(1, SeqCst));
        if kind == Kind::S3 {
            return Self { kind, port, place: format!("run-{}/{number}", std::process::id()) };
        }
        let server = Self::redis_at(port, number);
        server.redis(&["flushdb"]);
        server
    }

    pub fn redis_at(port: u16, database: usize) -> Self {
        Self { kind: Kind::Redis, port, place: database.to_string() }
    }

    /// The same place, behind another port of this machine.
    pub fn at(&self, port: u16) -> Self {
        Self { port, ..self.clone() }
    }

    pub fn url(&self) -> String {
        match self.kind {
            Kind::Redis => format!("redis://:{SECRET}@127.0.0.1:{}/{}", self.port, self.place),
            Kind::S3 => format!("s3://memo/{}", self.place),
        }
    }

    /// Every address that a client could ask is on loopback.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let endpoint = format!("http://127.0.0.1:{}", self.port);
        vec![
            ("MEMO_REMOTE", self.url()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
            ("AWS_ENDPOINT_URL", endpoint.clone()),
            ("AWS_ENDPOINT_URL_STS", endpoint.clone()),
            ("AWS_METADATA_ENDPOINT", endpoint),
            ("NO_PROXY", "127.0.0.1,localhost".into()),
        ]
    }

    pub fn behind(&self, program: &Program) -> Program {
        self.variables()
            .iter()
            .fold(program.clone(), |program, (name, value)| program.env(name, value))
    }

    pub fn read_only(&self, program: &Program) -> Program {
        self.behind(program).env("MEMO_REMOTE", self.url() + "?read-only")
    }

    fn redis_cli(&self) -> Command {
        let mut command = Command::new("redis-cli");
        command.env("REDISCLI_AUTH", SECRET);
        command.args(["-e", "--raw", "-p", &self.port.to_string(), "-n", &self.place]);
        command
    }

    pub fn redis(&self, words: &[&str]) -> String {
        String::from_utf8(output(self.redis_cli().args(words), b"")).unwrap().trim().into()
    }

    fn curl(&self, path: &str) -> Command {
        curl(&format!("http://127.0.0.1:{}/memo{path}", self.port))
    }

    /// The names that are there, sorted. For S3, only the first thousand.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = if self.kind == Kind::Redis {
            self.redis(&["keys", "memo:*"]).lines().map(|key| key["memo:".len()..].into()).collect()
        } else {
            let query = format!("?list-type=2&prefix={}%2F", self.place.replace('/', "%2F"));
            let listing = String::from_utf8(output(&mut self.curl(&query), b"")).unwrap();
            let keys = listing.split("<Key>").filter_map(|rest| rest.split_once("</Key>"));
            keys.map(|(key, _)| key[self.place.len() + 1..].into()).collect()
        };
        names.sort();
        names
    }

    pub fn entries(&self) -> Vec<String> {
        let is_entry = |name: &String| name.ends_with(".memo") || name.ends_with(".npy");
        self.names().into_iter().filter(is_entry).collect()
    }

    #[track_caller]
    pub fn entry(&self) -> String {
        let [entry] = self.entries().try_into().expect("exactly one entry");
        entry
    }

    pub fn leases(&self) -> Vec<String> {
        self.names().into_iter().filter(|name| name.contains(".leases")).collect()
    }

    /// For Redis, only a string.
    pub fn get(&self, name: &str) -> Vec<u8> {
        if self.kind == Kind::S3 {
            return output(&mut self.curl(&format!("/{}/{name}", self.place)), b"");
        }
        let mut bytes = output(self.redis_cli().args(["get", &format!("memo:{name}")]), b"");
        assert_eq!(bytes.pop(), Some(b'\n'));
        bytes
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        if self.kind == Kind::S3 {
            let mut curl = self.curl(&format!("/{}/{name}", self.place));
            output(curl.args(["-X", "PUT", "--data-binary", "@-"]), bytes);
        } else {
            output(self.redis_cli().args(["-x", "set", &format!("memo:{name}")]), bytes);
        }
    }
}
