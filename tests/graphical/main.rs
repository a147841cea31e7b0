//! Graphical models against enumeration.

mod bif;
mod boltzmann;
mod exact;
mod gibbs;
mod hmm;
mod learn;
mod mean_field;
mod oracle;
mod reference;
mod structure;
mod trellis;
