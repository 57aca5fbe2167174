//! Runs the real binary as its users do. Needs neither root nor a PMU.

mod client;
mod commands;
mod exporter;
mod pushing;
mod generated;
mod reference;
mod serving;
mod web_config;
