//! Tests of the real binary, as users run it. Everything talks to loopback only.
#![cfg(test)]

mod cli;
mod golden;
mod support;
