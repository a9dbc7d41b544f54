//! A request that did not succeed.

mod message;

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

use super::send::Request;
use crate::model::{Metadata, Resource};

/// Keeps a proxy's error page from filling the log.
const MOST_MESSAGE_CHARS: usize = 1000;

#[derive(Clone, Debug, thiserror::Error)]
#[error("could not {request}: {message}")]
pub struct Error {
    /// Such as "list nodes".
    request: String,
    /// What the API server answered, without any object's values.
    message: String,
    pub cause: Cause,
    /// The server has answered, so the request cannot still take effect.
    pub is_answer: bool,
    /// The name of the object that the server's answer is about.
    pub(super) subject: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The request may work later, but did not within its retry window.
    Transient,
    /// The stage of the run ended before there was any answer.
    OutOfTime,
    /// A webhook that the run is about to delete has not answered for a long time.
    DeadWebhook,
    /// The credentials or a permission are missing.
    Denied,
    /// The object that the answer names does not exist.
    Gone,
    /// The API does not exist, which says nothing about any object.
    NotServed,
    /// The namespace of the request is gone or Terminating.
    NoNamespace,
    Conflict,
    AlreadyExists,
    /// A page token is too old.
    Expired,
    Refused,
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self.cause, Cause::Transient | Cause::OutOfTime)
    }

    /// The admission webhook that the server could not reach.
    pub fn failed_webhook(&self) -> Option<&str> {
        self.message.split_once("failed calling webhook \"")?.1.split('"').next()
    }

    pub fn if_denied_add(mut self, advice: &str) -> Self {
        if self.cause == Cause::Denied {
            self.message += &format!("; {advice}");
        }
        self
    }

    /// As [`Self::unreadable`], naming the object if its metadata can be read.
    pub fn unreadable_object(resource: &Resource, json: &str, error: serde_json::Error) -> Self {
        let Ok(own) = Metadata::of(json) else { return Self::unreadable(resource, error) };
        let request = format!("read {} {}", resource.kind, own.key());
        match error.to_string().starts_with("recursion limit") {
            true => Self::new(&request, Cause::Refused, "it nests deeper than 128 levels"),
            false => Self::malformed(&request, error),
        }
    }

    pub(super) fn new(request: &str, cause: Cause, message: impl Into<String>) -> Self {
        let (request, message) = (request.to_owned(), message.into());
        Self { request, message, cause, is_answer: false, subject: None }
    }

    pub(super) fn from_reply(request: &Request, code: StatusCode, body: &[u8]) -> Self {
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let details = status.details.unwrap_or_default();
        let causes = details.causes.iter().flatten();
        let mut reasons = causes.filter_map(|cause| cause.reason.as_deref());
        let names_an_object = details.name.is_some();
        let cause = match code.as_u16() {
            403 if reasons.any(|reason| reason == "NamespaceTerminating") => Cause::NoNamespace,
            404 if details.kind.as_deref() == Some("namespaces") => Cause::NoNamespace,
            401 | 403 => Cause::Denied,
            404 if names_an_object => Cause::Gone,
            404 => Cause::NotServed,
            409 if status.reason.as_deref() == Some("AlreadyExists") => Cause::AlreadyExists,
            409 => Cause::Conflict,
            410 => Cause::Expired,
            408 | 429 | 500.. => Cause::Transient,
            _ => Cause::Refused,
        };
        let message = status.message.unwrap_or_else(|| String::from_utf8_lossy(body).into_owned());
        let message = match *request.http.method() {
            http::Method::GET => message::of_a_read(&message),
            _ => message::of_a_write(&message, details.causes.as_deref().unwrap_or_default()),
        };

        let message: String = message.trim().chars().take(MOST_MESSAGE_CHARS).collect();
        let error = Self::new(&request.what, cause, format!("{message} ({code})").trim_start());
        Self { is_answer: true, subject: details.name, ..error }
    }

    pub(super) fn while_not_ready(self) -> Self {
        let message = format!("{}, from an API server that may not be ready", self.message);
        Self { message, cause: Cause::Transient, ..self }
    }

    pub fn malformed(request: &str, error: impl std::fmt::Display) -> Self {
        let message = format!("the reply is not what an API server sends: {error}");
        Self::new(request, Cause::Refused, message)
    }
}
