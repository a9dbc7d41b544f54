//! A real control plane: etcd, kube-apiserver and, on request, the controllers and the scheduler.

pub mod accounts;
mod api_server;
pub mod pki;
pub mod process;
mod servers;
pub mod tools;

use std::io::{Seek, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Output;
use std::sync::Mutex;

use base64::prelude::*;
use http::Method;
use serde_json::{Value, json};

use self::accounts::Accounts;
use self::api_server::ApiServer;
pub use self::api_server::KILL_MARK;
use self::pki::Authority;
use self::process::{Process, Scratch};
use self::tools::{cluster_tool, free_port};
use super::api::{Api, Id};
use super::wait::wait_until;

/// A name in the serving certificate that no resolver knows, for tests of HTTP proxies.
pub const API_HOST_NAME: &str = "api.cluster.test";

pub struct PlaneOptions {
    /// Where the API server listens. The default is a free loopback port.
    pub listen: SocketAddr,
    /// Added last, so they override the harness's own.
    pub api_server_flags: Vec<String>,
    /// Signs the serving certificate. The API server accepts its client certificates.
    pub authority: Authority,
}

impl Default for PlaneOptions {
    fn default() -> Self {
        let listen = (Ipv4Addr::LOCALHOST, free_port()).into();
        Self { listen, api_server_flags: Vec::new(), authority: Authority::new() }
    }
}

pub struct Plane {
    /// A client with every right.
    pub api: Api,
    pub address: SocketAddr,
    pub authority: Authority,
    pub accounts: Accounts,
    // Declared before `folder`, so that they stop before it is removed.
    api_server: Mutex<ApiServer>,
    servers: Mutex<Vec<Process>>,
    /// Holds `ca.crt`, `admin.kubeconfig`, `audit.log` and each server's log.
    pub folder: Scratch,
}

impl Plane {
    /// Starts etcd and the API server, and waits until they are ready.
    pub fn start(options: PlaneOptions) -> Self {
        let PlaneOptions { listen: address, api_server_flags, authority } = options;
        let accounts = Accounts::new();
        let config = kubeconfig(&format!("https://{address}"), &authority, &accounts.admin().token);
        let folder = Scratch::new();
        folder.write("ca.crt", &authority.certificate);
        folder.write("admin.kubeconfig", config.to_string());
        let api = Api::connect(config);
        let (api_server, servers) = Default::default();
        let plane = Self { api, address, authority, accounts, api_server, servers, folder };

        let etcd = plane.start_etcd();
        let command = plane.api_server_command(&etcd, &api_server_flags);
        plane.api_server.lock().unwrap().command = Some(command);
        plane.start_api_server();
        plane.wait_on_servers("the API server is ready", || {
            plane.api.request(Method::GET, "/readyz", None).is_ok()
                && plane.api.exists(&Id::new("Namespace", "default"))
        });
        plane
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.kubeconfig")
    }

    /// Runs kubectl as the admin. The caller judges its exit status.
    pub fn try_kubectl(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(stdin.as_ref()).and_then(|()| input.rewind()).unwrap();
        let mut kubectl = cluster_tool("kubectl");
        kubectl.env("KUBECONFIG", self.admin_kubeconfig()).env("HOME", self.folder.path());
        kubectl.args(args).stdin(input).output().unwrap()
    }

    /// Runs kubectl as the admin, and returns what it printed. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> String {
        let output = self.try_kubectl(args, stdin);
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "kubectl {args:?}: {complaint}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Like [`wait_until`], but fails at once, with its log, if a server has died.
    pub fn wait_on_servers(&self, what: &str, mut holds: impl FnMut() -> bool) {
        wait_until(what, || {
            self.servers.lock().unwrap().iter_mut().for_each(Process::assert_running);
            self.api_server.lock().unwrap().process.iter_mut().for_each(Process::assert_running);
            holds()
        });
    }
}

/// A kubeconfig for `server`, which trusts `authority` and logs in with `token`.
pub fn kubeconfig(server: &str, authority: &Authority, token: &str) -> Value {
    let trusted = BASE64_STANDARD.encode(&authority.certificate);
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority-data": trusted}}],
        "users": [{"name": "test", "user": {"token": token}}],
    })
}
