//! The pool of control planes. Starting one takes seconds; emptying one takes milliseconds.
//!
//! A test holds one at a time, so the pool never has more than there are test threads.

use std::sync::Mutex;

use crate::support::plane::Plane;

static IDLE: Mutex<Vec<Plane>> = Mutex::new(Vec::new());

pub struct Lease {
    plane: Option<Plane>,
    pooled: bool,
}

impl Lease {
    pub fn private(plane: Plane) -> Self {
        Self { plane: Some(plane), pooled: false }
    }

    /// Takes an idle plane, or else starts one.
    pub fn pooled(start: impl FnOnce() -> Plane) -> Self {
        let idle = IDLE.lock().unwrap().pop();
        Self { plane: Some(idle.unwrap_or_else(start)), pooled: true }
    }

    pub fn plane(&self) -> &Plane {
        self.plane.as_ref().unwrap()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A failed test may have left its plane unusable, and must not fail others.
        if self.pooled && !std::thread::panicking() {
            // After a restart, the garbage collector may take half a minute to reconnect.
            IDLE.lock().unwrap().extend(self.plane.take_if(|plane| !plane.api_server_was_killed()));
        }
    }
}
