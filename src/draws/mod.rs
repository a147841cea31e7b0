//! Posterior draws: storage, look-up and CSV.
