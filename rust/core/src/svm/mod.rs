//! Support vector machines: each formulation as an adapter onto `smo`, many classes, and prediction.

mod chain;
mod formulation;
mod leave_one_out;
mod model;
mod predict;
mod samples;
mod scheme;
#[cfg(test)]
mod tests;
mod train;
mod votes;

pub use chain::Chain;
pub use formulation::{Formulation, Summary};
pub use leave_one_out::leave_one_out;
pub use model::{Model, WarmStart};
pub use predict::{Machines, Predictor, Readout};
pub use scheme::Scheme;
pub use train::{Data, Targets, Training, train, train_in_chain};
pub use votes::tally;
