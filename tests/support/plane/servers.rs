//! The command line of each server.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::accounts::AUDITED;
use super::process::Process;
use super::tools::{cluster_tool, free_port};
use super::{API_HOST_NAME, Plane};

impl Plane {
    /// Runs a server for as long as the plane lives. Its output goes to `<name>.log`.
    pub fn start_server(&self, name: &str, command: &mut Command) {
        let process = Process::daemon(command, self.folder.join(&format!("{name}.log")));
        self.servers.lock().unwrap().push(process);
    }

    /// Starts kube-controller-manager with `--controllers=<controllers>`. Install CRDs first:
    /// the garbage collector looks for new kinds only twice a minute.
    pub fn start_controllers(&self, controllers: &str, flags: &[&str]) {
        let mut command = cluster_tool("kube-controller-manager");
        command
            .arg(format!("--controllers={controllers}"))
            .arg(file_flag("kubeconfig", &self.admin_kubeconfig()))
            .arg(file_flag("root-ca-file", &self.folder.join("ca.crt")))
            .arg(file_flag("service-account-private-key-file", &self.folder.join("accounts.key")))
            // By default it makes this folder under /usr/libexec.
            .arg(file_flag("flex-volume-plugin-dir", &self.folder.join("volume-plugins")))
            .args(["--leader-elect=false", "--secure-port=0"])
            .args(flags);
        self.start_server("kube-controller-manager", &mut command);
    }

    pub fn start_scheduler(&self) {
        let mut command = cluster_tool("kube-scheduler");
        command.arg(file_flag("kubeconfig", &self.admin_kubeconfig()));
        self.start_server(
            "kube-scheduler",
            command.args(["--leader-elect=false", "--secure-port=0"]),
        );
    }

    /// Returns the URL for clients.
    pub(super) fn start_etcd(&self) -> String {
        let [clients, peers] =
            [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let mut command = cluster_tool("etcd");
        command
            .arg(file_flag("data-dir", &self.folder.join("etcd")))
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .arg(format!("--initial-cluster=default={peers}"))
            // A lone member still waits out one election before it serves.
            .args(["--heartbeat-interval=50", "--election-timeout=250"])
            // Lets a quiet watch show that it has caught up. Newer versions of etcd do so on request.
            .arg("--experimental-watch-progress-notify-interval=1s")
            .arg(format!("--quota-backend-bytes={}", 8u64 << 30));
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.start_server("etcd", &mut command);
        self.wait_on_servers("etcd listens", || {
            std::net::TcpStream::connect(clients.trim_start_matches("http://")).is_ok()
        });
        clients
    }

    /// Writes the files that the API server needs, and returns the command that starts it.
    pub(super) fn api_server_command(&self, etcd: &str, flags: &[String]) -> Command {
        let address = self.address.ip().to_string();
        let serving = self.authority.server(&[&address, "localhost", API_HOST_NAME]);
        let signing = self.authority.server(&["service-accounts"]);
        let audit_policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted"],
            "rules": [{"level": "Request", "userGroups": [AUDITED]}, {"level": "None"}],
        });
        let file = |flag, name, content: &str| file_flag(flag, &self.folder.write(name, content));
        let mut command = cluster_tool("kube-apiserver");
        command
            .arg(format!("--etcd-servers={etcd}"))
            .arg(format!("--bind-address={address}"))
            .arg(format!("--secure-port={}", self.address.port()))
            .arg(file("tls-cert-file", "serving.crt", &serving.certificate))
            .arg(file("tls-private-key-file", "serving.key", &serving.key))
            .arg(file_flag("client-ca-file", &self.folder.join("ca.crt")))
            .arg(file("token-auth-file", "tokens.csv", &self.accounts.token_file()))
            .arg(file("service-account-key-file", "accounts.crt", &signing.certificate))
            .arg(file("service-account-signing-key-file", "accounts.key", &signing.key))
            .arg(file("audit-policy-file", "audit.json", &audit_policy.to_string()))
            .arg(file_flag("audit-log-path", &self.folder.join("audit.log")))
            .args([
                // In megabytes. The log is read by offset, so it must never rotate.
                "--audit-log-maxsize=100000",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-cluster-ip-range=10.96.0.0/16",
                // It refuses to advertise loopback. This address is for examples, and never dialled.
                "--advertise-address=192.0.2.1",
                "--endpoint-reconciler-type=none",
            ])
            .args(flags);
        command
    }
}

fn file_flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}
