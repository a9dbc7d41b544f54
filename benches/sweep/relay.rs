//! A TCP relay in front of the API server, which counts the bytes that its clients get.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::support::wait::RUNTIME;

pub struct Relay {
    pub url: String,
    count: Arc<AtomicUsize>,
    server: JoinHandle<()>,
}

impl Relay {
    pub fn to(target: SocketAddr) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let count = Arc::<AtomicUsize>::default();
        let shared = count.clone();
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, target, shared.clone()));
            }
        });
        Self { url, count, server }
    }

    /// As sent, so with the overhead of TLS.
    pub fn megabytes(&self) -> f64 {
        self.count.load(Ordering::Relaxed) as f64 / 1e6
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn relay(
    mut client: TcpStream,
    target: SocketAddr,
    count: Arc<AtomicUsize>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let replies = async {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = from_server.read(&mut buffer).await? {
            count.fetch_add(length, Ordering::Relaxed);
            to_client.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = replies => ended,
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
    }
}
