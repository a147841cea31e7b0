//! Minimisation of smooth functions.
