//! A proxy in front of the API server, which asks the test what to do with each request.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use http::{Request, Response, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{Action, Seen};
use crate::support::api::Api;
use crate::support::cluster::Cluster;
use crate::support::plane::accounts::Account;
use crate::support::plane::{Plane, kubeconfig};
use crate::support::product::Signaller;
use crate::support::tcp_server::TcpServer;

/// An error makes hyper close the connection with no reply.
type Hangup = Box<dyn std::error::Error + Send + Sync>;
type Hook = Arc<dyn Fn(&Seen) -> Action + Send + Sync>;

/// Stops when it is dropped, and fails the test then if its hook has panicked.
pub struct FaultProxy {
    shared: Arc<Shared>,
    server: TcpServer,
}

struct Shared {
    hook: Mutex<Option<Hook>>,
    /// Has no credentials of its own, so each request keeps its sender's.
    upstream: kube::Client,
    /// By the value of their `Authorization` header.
    senders: Mutex<HashMap<String, Signaller>>,
    panicked: AtomicBool,
}

impl Cluster {
    /// The hook may block and use the cluster. Requests that come side by side call it side by side.
    pub fn proxy(
        &self,
        hook: impl Fn(&Seen, &Cluster) -> Action + Send + Sync + 'static,
    ) -> FaultProxy {
        let cluster = self.clone();
        FaultProxy::start(self.plane(), Arc::new(move |seen| hook(seen, &cluster)))
    }

    /// Calls `hook` for the first request that `matches`, and passes all others.
    pub fn proxy_once(
        &self,
        matches: impl Fn(&Seen) -> bool + Send + Sync + 'static,
        hook: impl FnOnce(&Seen, &Cluster) -> Action + Send + 'static,
    ) -> FaultProxy {
        let hook = Mutex::new(Some(hook));
        self.proxy(move |seen, cluster| {
            let hook = hook.lock().unwrap().take_if(|_| matches(seen));
            hook.map_or(Action::Pass, |hook| hook(seen, cluster))
        })
    }
}

impl FaultProxy {
    fn start(plane: &Plane, hook: Hook) -> Self {
        let mut anonymous = kubeconfig(&plane.url(), &plane.authority, "");
        anonymous["users"][0]["user"] = serde_json::json!({});
        let upstream = Api::connect(anonymous).client;
        let hook = Mutex::new(Some(hook));
        let shared =
            Arc::new(Shared { hook, upstream, senders: Mutex::default(), panicked: false.into() });
        let (tls, served) = (acceptor(plane), shared.clone());
        let server = TcpServer::start(move |socket| serve(socket, tls.clone(), served.clone()));
        Self { shared, server }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.server.address)
    }

    pub(in crate::support) fn introduce(&self, account: &Account, signaller: Signaller) {
        self.shared.senders.lock().unwrap().insert(format!("Bearer {}", account.token), signaller);
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        // The hook holds the cluster, which the next test is waiting for.
        self.shared.hook.lock().unwrap().take();
        let panicked = self.shared.panicked.load(Ordering::Relaxed);
        assert!(!panicked || std::thread::panicking(), "the proxy's hook panicked");
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
fn acceptor(plane: &Plane) -> TlsAcceptor {
    let identity = plane.authority.server(&["127.0.0.1"]);
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    Arc::new(
        ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    )
    .into()
}

async fn serve(socket: TcpStream, tls: TlsAcceptor, shared: Arc<Shared>) -> Result<(), Hangup> {
    socket.set_nodelay(true)?;
    let stream = TokioIo::new(tls.accept(socket).await?);
    let service = service_fn(|request| shared.clone().handle(request));
    Ok(http1::Builder::new().serve_connection(stream, service).await?)
}

impl Shared {
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>, Hangup> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let credentials =
            head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let sender = credentials.and_then(|value| self.senders.lock().unwrap().get(value).cloned());
        let seen = Seen::new(&head, &body, sender);
        let hook = self.hook.lock().unwrap().clone().ok_or("the proxy has stopped")?;
        let forward = || self.upstream.send(Request::from_parts(head, body.into()));

        match self.blocking(move || hook(&seen)).await? {
            Action::Pass => Ok(forward().await?),
            Action::Drop => Err("dropped".into()),
            Action::LoseReply => forward().await.map_err(Into::into).and(Err("lost".into())),
            Action::Hang => std::future::pending().await,
            Action::Then(callback) => {
                let response = forward().await?;
                self.blocking(callback).await?;
                Ok(response)
            }
            Action::Reply { code, body, retry_after } => {
                let mut response = Response::builder()
                    .status(code)
                    .header(header::CONTENT_TYPE, "application/json");
                if let Some(seconds) = retry_after {
                    response = response.header(header::RETRY_AFTER, seconds);
                }
                Ok(response.body(body.to_string().into_bytes().into())?)
            }
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Hangup> {
        let result = tokio::task::spawn_blocking(work).await;
        self.panicked.fetch_or(result.is_err(), Ordering::Relaxed);
        Ok(result?)
    }
}
