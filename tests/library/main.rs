//! The library as a program uses it. One binary, so that it links once.

mod built_in;
mod device;
mod images;
mod outside_plugins;
mod stores;
mod writing;
