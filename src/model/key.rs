//! The ways to name one object.

use std::{cell::RefCell, collections::HashSet, fmt, rc::Rc};

use serde::{Deserialize, Serialize};

use crate::output::text::shell_word;

pub type Uid = Rc<str>;

/// Names an object within its kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Key {
    pub namespace: Option<Rc<str>>,
    pub name: Rc<str>,
}

/// Names an object for people, and in the report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ObjectName {
    pub resource: Rc<str>,
    #[serde(skip)]
    pub kind: Rc<str>,
    #[serde(flatten)]
    pub key: Key,
}

/// The one copy of a text that many records repeat, such as a namespace or an owner's UID.
pub fn shared(text: &str) -> Rc<str> {
    thread_local!(static TEXTS: RefCell<HashSet<Rc<str>>> = RefCell::default());
    TEXTS.with_borrow_mut(|texts| {
        texts.get(text).cloned().unwrap_or_else(|| {
            let new = Rc::<str>::from(text);
            texts.insert(new.clone());
            new
        })
    })
}

impl Key {
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.map(Rc::from), name: name.into() }
    }

    /// The object called `name` in the same namespace.
    pub fn sibling(&self, name: &Rc<str>) -> Self {
        Self { namespace: self.namespace.clone(), name: name.clone() }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

impl ObjectName {
    /// A command on this object, safe to paste whatever its name is.
    pub fn kubectl(&self, verb: &str) -> String {
        let namespace = self.key.namespace().map(|name| format!(" -n {}", shell_word(name)));
        let object = shell_word(&format!("{}/{}", self.resource, self.key.name));
        format!("kubectl {verb}{} {object}", namespace.unwrap_or_default())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "{namespace}/{}", self.name),
            None => write!(out, "{}", self.name),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.key)
    }
}
