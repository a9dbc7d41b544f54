//! Running the `upgrade-sweep` binary against a cluster.

mod audit;
mod outcome;
mod running;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use serde_json::json;

pub use self::audit::{AuditTrail, Request};
pub use self::outcome::Outcome;
pub use self::running::{Running, Signaller};
use super::cluster::{Cluster, User};
use super::faults::FaultProxy;
use super::plane::accounts::Account;
use super::plane::kubeconfig;
use super::plane::process::Scratch;

pub const BINARY: &str = env!("CARGO_BIN_EXE_upgrade-sweep");

/// One run, before it starts. It sees none of the user's environment.
#[must_use = "nothing runs until `run` or `spawn` is called"]
pub struct Sweep<'a> {
    cluster: &'a Cluster,
    program: OsString,
    args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    home: Scratch,
    server: String,
    namespace: Option<String>,
    account: Option<Account>,
    proxy: Option<&'a FaultProxy>,
}

impl Cluster {
    /// A run as a new user with cluster-admin, whose context is in the namespace `default`.
    pub fn sweep(&self) -> Sweep<'_> {
        let home = Scratch::new();
        let env = [
            ("HOME", home.path().into()),
            ("KUBECONFIG", home.join("kubeconfig").into()),
            ("SWEEP_REPORT", home.join("report.json").into()),
        ];
        Sweep {
            cluster: self,
            program: BINARY.into(),
            args: Vec::new(),
            env: env.into_iter().map(|(key, value)| (key.into(), value)).collect(),
            home,
            server: self.plane().url(),
            namespace: None,
            account: None,
            proxy: None,
        }
    }
}

impl<'a> Sweep<'a> {
    pub fn env(mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(key.as_ref().into(), value.as_ref().into());
        self
    }

    pub fn env_remove(mut self, key: &str) -> Self {
        self.env.remove(OsStr::new(key));
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    /// Writes a plan file, and names it in `SWEEP_PLAN`.
    pub fn plan(self, content: impl AsRef<[u8]>) -> Self {
        let path = self.home.write("plan.yaml", content);
        self.env("SWEEP_PLAN", path)
    }

    /// Runs another program in the binary's place, such as an installed copy or a wrapper.
    pub fn program(self, program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().into(), ..self }
    }

    pub fn via(self, proxy: &'a FaultProxy) -> Self {
        Self { server: proxy.url(), proxy: Some(proxy), ..self }
    }

    /// The server's URL in the kubeconfig.
    pub fn server(self, url: &str) -> Self {
        Self { server: url.into(), ..self }
    }

    /// The namespace of the kubeconfig's context, where the backup goes.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Two runs at once must not share a user, because the audit log tells runs apart by it.
    #[expect(clippy::wrong_self_convention, reason = "it is a builder step, not a conversion")]
    pub fn as_user(self, user: &User) -> Self {
        Self { account: Some(user.account.clone()), ..self }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    pub fn spawn(self) -> Running {
        let plane = self.cluster.plane();
        let account = self.account.unwrap_or_else(|| plane.accounts.next_privileged());
        let mut config = kubeconfig(&self.server, &plane.authority, &account.token);
        if let Some(namespace) = self.namespace {
            config["contexts"][0]["context"]["namespace"] = json!(namespace);
        }
        self.home.write("kubeconfig", config.to_string());

        let signaller = Signaller::default();
        if let Some(proxy) = self.proxy {
            proxy.introduce(&account, signaller.clone());
        }
        let mut command = Command::new(self.program);
        command.args(self.args).env_clear().envs(self.env).current_dir(self.home.path());
        Running::start(command, self.home, AuditTrail::begin(plane, &account), signaller)
    }
}
