//! An HTTP proxy of the kind that `HTTPS_PROXY` names. Every tunnel leads to the test's own plane.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;

use crate::support::cluster::Cluster;
use crate::support::plane::API_HOST_NAME;
use crate::support::tcp_server::TcpServer;

type Targets = Arc<Mutex<Vec<String>>>;

pub struct ConnectProxy {
    targets: Targets,
    server: TcpServer,
}

impl Cluster {
    pub fn connect_proxy(&self) -> ConnectProxy {
        let (plane, targets) = (self.plane().address, Targets::default());
        let recorded = targets.clone();
        let server = TcpServer::start(move |client| tunnel(client, plane, recorded.clone()));
        ConnectProxy { targets, server }
    }

    /// The API server under a name that only a [`ConnectProxy`] can reach.
    pub fn url_behind_proxy(&self) -> String {
        format!("https://{API_HOST_NAME}:{}", self.plane().address.port())
    }
}

impl ConnectProxy {
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// The `host:port` of each tunnel that was asked for.
    pub fn targets(&self) -> Vec<String> {
        self.targets.lock().unwrap().clone()
    }
}

async fn tunnel(client: TcpStream, plane: SocketAddr, targets: Targets) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    let ["CONNECT", target, ..] = head.split_whitespace().collect::<Vec<_>>()[..] else {
        return client.write_all(b"HTTP/1.1 405 Method Not Allowed\r\n\r\n").await;
    };
    targets.lock().unwrap().push(target.into());
    let mut server = TcpStream::connect(plane).await?;
    server.set_nodelay(true)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
