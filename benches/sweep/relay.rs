//! A TCP relay in front of the API server, which counts the bytes that its clients get.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::tcp_server::TcpServer;

pub struct Relay {
    pub url: String,
    count: Arc<AtomicUsize>,
    _server: TcpServer,
}

impl Relay {
    pub fn to(target: SocketAddr) -> Self {
        let count = Arc::<AtomicUsize>::default();
        let shared = count.clone();
        let server = TcpServer::start(move |client| relay(client, target, shared.clone()));
        Self { url: format!("https://{}", server.address), count, _server: server }
    }

    /// As sent, so with the overhead of TLS.
    pub fn megabytes(&self) -> f64 {
        self.count.load(Ordering::Relaxed) as f64 / 1e6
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
