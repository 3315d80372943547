//! Multilayer perceptrons: the passes through a network, and an epoch of stochastic descent.

mod epoch;
mod network;
mod transfer;

pub use epoch::{Epoch, Method, State};
pub use network::{Batch, Network, Output};
pub use transfer::Transfer;
