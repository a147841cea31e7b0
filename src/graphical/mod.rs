//! Discrete graphical models, with exact and approximate inference.
//!
//! A [`BayesianNetwork`] and a [`BoltzmannMachine`] are each a [`FactorGraph`], which answers the
//! queries and is a [`LogDensity`](crate::LogDensity). A [`HiddenMarkovModel`] has recursions of its
//! own, for long chains.

mod answers;
mod bif;
mod boltzmann;
mod density;
mod directed;
mod exact;
mod factor;
mod gibbs;
mod graph;
mod hmm;
mod learn;
mod mean_field;
mod separation;
mod variable;

pub use answers::{Explanation, Joint, Marginals};
pub use boltzmann::{BoltzmannFit, BoltzmannMachine, Lattice, Units};
pub use directed::{BayesianNetwork, BayesianNetworkBuilder};
pub use gibbs::NetworkGibbs;
pub use graph::{FactorGraph, FactorGraphBuilder, MarkovNetwork};
pub use hmm::{BaumWelch, BaumWelchFit, Emission, HiddenMarkovModel, Reestimate, Trellis, TrellisGradient};
pub use learn::{Counts, DirichletTables};
pub use mean_field::{NetworkApproximation, NetworkMeanField};
pub use variable::Variable;
