//! Discrete graphical models, with exact and approximate inference.
