//! The command line of `restore`.
