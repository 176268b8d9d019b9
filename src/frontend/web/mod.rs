//! `--web`: a server in the job process, and the page that it serves.
//!
//! One thread follows the job and keeps the `Feed`, from which every open page is told. Each request of a page is
//! served by a client of the service of its own, so a long read delays nothing else. All pages share one console.

mod access;
mod actionpoints;
mod console;
mod control;
mod feed;
mod files;
mod follower;
mod job;
mod listener;
mod reads;
mod requests;
mod server;
mod socket;
mod sources;

pub use listener::start;
