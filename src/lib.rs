//! Folds messy tables into a single source of truth.

pub mod matching;
