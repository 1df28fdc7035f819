//! Runs the real command in scratch folders. One binary, since each links all of Polars.

mod cleansing;
mod commands;
mod consolidate;
mod csv;
mod databases;
mod decisions;
mod examples;
mod expressions;
mod formats;
mod fuzzy_join;
mod jobs;
mod learning;
mod library;
mod messy;
mod outputs;
mod profile;
mod read_back;
mod registry;
mod rejects;
mod reshaping;
mod safety;
mod sql;
mod steps;
mod windows;
mod workbooks;
mod workdir;
