//! Graphical models against enumeration.

mod trellis;
