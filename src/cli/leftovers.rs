//! The command line of `leftovers`.
