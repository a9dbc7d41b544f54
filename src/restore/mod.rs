//! Undoes a run from its backup.
