//! Runs the real command in scratch folders. One binary, since each links all of Polars.

mod commands;
mod consolidate;
mod csv;
mod databases;
mod decisions;
mod examples;
mod expressions;
mod fuzzy_join;
mod jobs;
mod learning;
mod library;
mod outputs;
mod read_back;
mod registry;
mod safety;
mod steps;
mod workdir;
