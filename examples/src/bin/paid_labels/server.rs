//! A stand-in for the paid API, on the loopback interface. It counts requests, takes a moment for
//! each, and fails one in a hundred.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::sleep,
};

pub struct Server {
    address: SocketAddr,
    requests: Arc<AtomicUsize>,
}

impl Server {
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let server = Self { address: listener.local_addr()?, requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let is_overloaded = requests.fetch_add(1, Relaxed) % 100 == 99;
                tokio::spawn(reply(stream, is_overloaded));
            }
        });
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

async fn reply(mut stream: TcpStream, is_overloaded: bool) -> io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let _prompt = lines.next_line().await?;
    let text = lines.next_line().await?.unwrap_or_default();
    sleep(Duration::from_millis(20)).await;
    let reply = match (text.contains("great"), text.contains("broke")) {
        _ if is_overloaded => "overloaded",
        (true, false) => "ok positive",
        (false, true) => "ok negative",
        _ => "ok mixed",
    };
    stream.write_all(format!("{reply}\n").as_bytes()).await
}
