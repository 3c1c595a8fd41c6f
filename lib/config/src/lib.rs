//! Loads Vector-style configuration files and reports mistakes by line.
