//! The thread pool, fork-join execution, cancellation and progress.
//!
//! Work is always split into items whose results do not depend on the thread that runs them, so the number of threads
//! never changes a bit of a result.

mod cancellation;
mod executor;
mod pool;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cancellation::{Progress, ProgressCallback};
pub use executor::{ExecutionContext, MIN_JOB_WORK_FOR_PARALLEL};
pub use pool::{Lease, Placement, ThreadBudget};

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
