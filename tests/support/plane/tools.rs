//! The pinned programs in `.tools/`, and ports for them to listen on.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Once};

pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Installs a group of `scripts/tools.sh`, unless it is there already.
pub fn install(group: &str) {
    let output = Command::new(project_root().join("scripts/tools.sh")).arg(group).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The folder that holds etcd, kubectl and the Kubernetes servers. `CLUSTER_TOOLS` names another
/// one, for a run on another version of Kubernetes.
pub fn cluster_tools() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = std::env::var_os("CLUSTER_TOOLS").filter(|path| !path.is_empty()) {
            return std::fs::canonicalize(folder).expect("CLUSTER_TOOLS names a folder");
        }
        install("cluster");
        project_root().join(".tools/cluster/bin")
    });
    &FOLDER
}

/// One of [`cluster_tools`], with no proxy or kubeconfig from the user's environment.
pub fn cluster_tool(name: &str) -> Command {
    let mut command = Command::new(cluster_tools().join(name));
    command.env_clear();
    command
}

/// The path of `openssl` or `script`, which not every Linux has.
pub fn utility(name: &str) -> PathBuf {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| install("utilities"));
    project_root().join(".tools/utilities/bin").join(name)
}

/// A free loopback port. It lies below the range that the kernel gives to outgoing connections,
/// so none of those can take it before the server binds it.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..12_000).into());
    std::iter::repeat_with(|| 20_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 12_000) as u16)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .unwrap()
}
