//! Takes a snapshot, finds what is new since, and drafts a plan.
