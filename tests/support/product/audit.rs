//! A run's requests, as the API server's audit log has them.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::api::{Id, text};
use crate::support::plane::accounts::Account;
use crate::support::plane::{KILL_MARK, Plane};

/// The API server holds a request for about this long at most, waiting on a webhook.
const LONGEST_REQUEST: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Request {
    /// As RBAC names it: get, list, watch, create, update, patch, delete, deletecollection.
    pub verb: String,
    /// The plural, with no group. Empty for discovery.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    /// Null if there was none, or if the request was refused before it was read.
    pub body: Value,
    /// The response code; 0 while there is none.
    pub code: u16,
}

impl Request {
    /// An access review is a POST, but changes nothing. Nor does a dry run, or an Event.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.resource.starts_with("selfsubject")
            && !self.is_dry_run()
            && !self.is("create", "events")
    }

    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=All")
    }

    pub fn is(&self, verb: &str, resource: &str) -> bool {
        self.verb == verb && self.resource == resource
    }

    pub fn is_about(&self, id: &Id) -> bool {
        id.matches(&self.resource, &self.namespace, &self.name)
    }

    fn from_event(mut event: Value) -> Self {
        let object = |field| text(&event["objectRef"][field]).to_owned();
        let resource = object("resource");
        Self {
            verb: text(&event["verb"]).into(),
            subresource: object("subresource"),
            // The log puts a namespace inside itself.
            namespace: if resource == "namespaces" { String::new() } else { object("namespace") },
            resource,
            name: object("name"),
            uri: text(&event["requestURI"]).into(),
            code: event["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
            body: event["requestObject"].take(),
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {} {:.300}", self.verb, self.uri, self.code, self.body.to_string())
    }
}

/// One user's part of the log, from some moment on.
pub struct AuditTrail {
    log: PathBuf,
    offset: u64,
    user: String,
}

impl AuditTrail {
    pub fn begin(plane: &Plane, account: &Account) -> Self {
        let log = plane.folder.join("audit.log");
        let offset = std::fs::metadata(&log).map_or(0, |file| file.len());
        Self { log, offset, user: account.name.clone() }
    }

    /// A request is logged on arrival, and again just after its reply has gone out. This waits
    /// for the second entry of each, unless the server was killed before it wrote that.
    pub fn requests(&self) -> Vec<Request> {
        let mut log =
            BufReader::new(File::open(&self.log).expect("the API server keeps an audit log"));
        log.seek(SeekFrom::Start(self.offset)).unwrap();
        let ours = format!(r#""user":{{"username":"{}""#, self.user);
        let (mut requests, mut unanswered, mut line) = (Vec::new(), HashMap::new(), String::new());
        let start = Instant::now();
        loop {
            log.read_line(&mut line).unwrap();
            if !line.ends_with('\n') {
                if (unanswered.is_empty() && line.is_empty()) || start.elapsed() > LONGEST_REQUEST {
                    return requests;
                }
                std::thread::sleep(Duration::from_millis(5));
                continue;
            }
            if line.trim_end() == KILL_MARK {
                unanswered.clear();
            } else if line.contains(&ours)
                && let Ok(event) = serde_json::from_str::<Value>(&line)
            {
                let id = text(&event["auditID"]).to_owned();
                if event["stage"] == "RequestReceived" {
                    unanswered.insert(id, requests.len());
                    requests.push(Request::from_event(event));
                } else if let Some(index) = unanswered.remove(&id) {
                    requests[index] = Request::from_event(event);
                }
            }
            line.clear();
        }
    }
}
