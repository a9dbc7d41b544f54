//! Killing the API server, and starting it again.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use http::Method;

use super::Plane;
use super::process::Process;

/// A line in the audit log: no request from before it will get an answer.
pub const KILL_MARK: &str = "the API server was killed";

#[derive(Default)]
pub struct ApiServer {
    pub command: Option<Command>,
    pub process: Option<Process>,
    was_killed: bool,
}

impl Plane {
    /// Sends SIGKILL, and returns when the server is gone. Does nothing if it is down already.
    pub fn kill_api_server(&self) {
        let mut server = self.api_server.lock().unwrap();
        let Some(process) = server.process.take() else { return };
        drop(process);
        server.was_killed = true;
        let log = File::options().append(true).create(true).open(self.folder.join("audit.log"));
        // The kill may have cut the last line short.
        log.unwrap().write_all(format!("\n{KILL_MARK}\n").as_bytes()).unwrap();
    }

    /// Starts it with the same port, keys and audit log, unless it runs. Returns at once.
    pub fn start_api_server(&self) {
        let ApiServer { command, process, .. } = &mut *self.api_server.lock().unwrap();
        let log = self.folder.join("kube-apiserver.log");
        process.get_or_insert_with(|| Process::daemon(command.as_mut().unwrap(), log));
    }

    /// Waits until the server is ready, and each custom kind can be listed again.
    pub fn wait_for_api_server(&self) {
        let answers = |path: &str| self.api.request(Method::GET, path, None).is_ok();
        self.wait_on_servers("the API server is ready", || answers("/readyz"));
        for crd in self.api.list("CustomResourceDefinition") {
            if let Some(served) =
                crd["spec"]["names"]["kind"].as_str().and_then(|kind| self.api.known(kind))
            {
                let path = served.collection_path("");
                self.wait_on_servers(&format!("{path} answers"), || answers(&path));
            }
        }
    }

    pub fn api_server_was_killed(&self) -> bool {
        self.api_server.lock().unwrap().was_killed
    }
}
