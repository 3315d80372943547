//! Free memory that is kept for infallible allocations.
//!
//! Solvers make many short-lived vectors with one element per row, and `Vec` aborts the process if such an allocation
//! fails. So a solver first reserves an upper bound on their total size. Reservations and fallible allocations fail
//! with `Error::OutOfMemory` unless the system can still map the sum of all reservations.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::MmapOptions;

use crate::{Error, Result};

/// Smaller sizes are not tracked, which keeps atomic operations out of inner loops.
const MIN_TRACKED_BYTES: usize = 1 << 10;
/// Free memory for untracked allocations, and for the granularity at which `malloc` grows its heap.
const SLACK_BYTES: usize = 4 << 20;
/// A job that allocates less than this makes no system call.
const INITIAL_CREDIT_BYTES: usize = 256 << 10;

static RESERVED_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The number of bytes that may be allocated before the system is probed again.
static CREDIT_BYTES: AtomicUsize = AtomicUsize::new(INITIAL_CREDIT_BYTES);

/// A reservation, which ends when it is dropped.
#[must_use]
pub struct Headroom(usize);

impl Headroom {
    pub fn reserve(bytes: usize) -> Result<Self> {
        if bytes < MIN_TRACKED_BYTES {
            return Ok(Self(0));
        }
        let fits = |reserved: usize| reserved.checked_add(bytes).filter(|&total| total <= isize::MAX as usize);
        RESERVED_BYTES.fetch_update(Relaxed, Relaxed, fits).map_err(|_| Error::OutOfMemory(bytes))?;
        let headroom = Self(bytes);
        record_allocation(bytes)?;
        Ok(headroom)
    }

    /// Discards the result of the last probe. Call it when code outside this crate may have allocated since then.
    pub fn invalidate_probe() {
        CREDIT_BYTES.store(INITIAL_CREDIT_BYTES, Relaxed);
    }
}

impl Drop for Headroom {
    fn drop(&mut self) {
        if self.0 > 0 {
            RESERVED_BYTES.fetch_sub(self.0, Relaxed);
        }
    }
}

/// Fails if the reservations no longer fit after an allocation of this size.
#[inline]
pub(super) fn record_allocation(bytes: usize) -> Result<()> {
    let spend = |credit: usize| credit.checked_sub(bytes);
    if bytes < MIN_TRACKED_BYTES || CREDIT_BYTES.fetch_update(Relaxed, Relaxed, spend).is_ok() {
        return Ok(());
    }
    probe_free_memory()
}

/// Maps and unmaps memory without touching it. The surplus becomes the credit.
#[cold]
fn probe_free_memory() -> Result<()> {
    let required_bytes = RESERVED_BYTES.load(Relaxed) + SLACK_BYTES;
    // Reservations are upper bounds, so only a hard limit may refuse them, not Linux's overcommit heuristic.
    let is_free =
        |surplus: &usize| MmapOptions::new().len(required_bytes + 2 * surplus).no_reserve_swap().map_anon().is_ok();
    let credit = [256 << 20, 8 << 20, INITIAL_CREDIT_BYTES].into_iter().find(is_free);
    CREDIT_BYTES.store(credit.unwrap_or(0), Relaxed);
    credit.map(drop).ok_or(Error::OutOfMemory(required_bytes))
}

#[cfg(test)]
mod tests {
    use super::Headroom;
    use crate::Error;
    use crate::memory::{filled, zeros};

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(matches!(Headroom::reserve(usize::MAX), Err(Error::OutOfMemory(_))));
        assert!(matches!(zeros::<u64>(1 << 58), Err(Error::OutOfMemory(_))));
        assert!(matches!(filled(1 << 58, 1_u64), Err(Error::OutOfMemory(_))));
    }

    #[test]
    fn a_dropped_reservation_is_released() {
        // The sum of these reservations exceeds a 48-bit address space.
        assert!((0..300_000).all(|_| Headroom::reserve(1 << 30).is_ok()));
    }
}
