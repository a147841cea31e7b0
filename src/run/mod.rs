//! Parallel chains, and when to stop them.
