//! The pool of control planes. Starting one takes seconds; emptying one takes milliseconds.

use std::sync::{Condvar, Mutex};

use crate::support::plane::Plane;

struct Pool {
    idle: Vec<Plane>,
    leased: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), leased: 0 });
static RETURNED: Condvar = Condvar::new();

pub struct Lease {
    plane: Option<Plane>,
    pooled: bool,
}

impl Lease {
    pub fn private(plane: Plane) -> Self {
        Self { plane: Some(plane), pooled: false }
    }

    /// Takes an idle plane, starts one if the pool has room, or else waits.
    pub fn pooled(start: impl FnOnce() -> Plane) -> Self {
        let size =
            std::env::var("TEST_PLANES").map_or(6, |n| n.parse().expect("TEST_PLANES is a number"));
        let mut pool =
            RETURNED.wait_while(POOL.lock().unwrap(), |pool| pool.leased >= size).unwrap();
        pool.leased += 1;
        // Made before `start` runs, so that a panic there gives the place back.
        let mut lease = Self { plane: pool.idle.pop(), pooled: true };
        drop(pool);
        lease.plane.get_or_insert_with(start);
        lease
    }

    pub fn plane(&self) -> &Plane {
        self.plane.as_ref().unwrap()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.pooled {
            let mut pool = POOL.lock().unwrap();
            pool.leased -= 1;
            // A failed test may have left its plane unusable, and must not fail others.
            if !std::thread::panicking() {
                // After a restart, the garbage collector may take half a minute to reconnect.
                pool.idle.extend(self.plane.take_if(|plane| !plane.api_server_was_killed()));
            }
            RETURNED.notify_one();
        }
    }
}
