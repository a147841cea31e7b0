//! Work on all chains at once.

use priorwise_samplers::InferenceError;
use priorwise_samplers::error::catch_panic;
use rayon::prelude::*;

use super::settings::Settings;
use crate::error::{Error, Result};

/// Does `work` for each chain in parallel. The error, or panic, of the first chain that has one is
/// returned under that chain's number.
pub(super) fn in_each_chain<T: Send, R: Send, E: Into<Error>>(
    settings: &Settings,
    chains: impl IndexedParallelIterator<Item = T>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>> {
    let results: Vec<Result<R>> =
        chains.with_max_len(1).map(|chain| catch_panic(|| work(chain).map_err(Into::into))).collect();
    let numbered = results.into_iter().zip(settings.first_chain + 1..).map(|(result, chain)| match result {
        Err(Error::Inference(cause)) => Err(InferenceError::InChain { chain, cause: Box::new(cause) }.into()),
        other => other,
    });
    numbered.collect()
}
