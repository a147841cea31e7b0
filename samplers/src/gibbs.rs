//! Gibbs sampling.

/// A plan of blocks.
pub struct Gibbs<'a>(pub std::marker::PhantomData<&'a ()>);
