//! Running core work without the GIL, while still answering Ctrl-C.

use std::sync::OnceLock;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use synoro_core::memory::Headroom;
use synoro_core::parallel::{ExecutionContext, Lease, MIN_JOB_WORK_FOR_PARALLEL, Placement, Progress, ThreadBudget};
use synoro_core::{Error, Result};

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

fn get_budget(threads: &Bound<PyAny>, work: usize) -> PyResult<ThreadBudget> {
    static CORE_COUNT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if work < MIN_JOB_WORK_FOR_PARALLEL {
        return Ok(ThreadBudget { thread_count: 1, is_shared: false });
    }
    let count = threads.call0()?;
    let is_shared = count.is_instance(CORE_COUNT.import(threads.py(), "synoro.threads", "CoreCount")?)?;
    Ok(ThreadBudget { thread_count: count.extract()?, is_shared })
}

/// One call into the core.
#[derive(Default)]
pub struct Job {
    /// Called with the fields of `Progress`.
    pub report: Option<Py<PyAny>>,
    /// Whether the work is one loop over short items, in which the calling thread can take part.
    pub flat: bool,
    /// The first Python exception met on the way, to be raised in place of the core's error.
    exception: OnceLock<PyErr>,
}

impl Job {
    pub fn reporting(report: Option<Py<PyAny>>) -> Self {
        Self { report, ..Self::default() }
    }

    pub fn flat() -> Self {
        Self { flat: true, ..Self::default() }
    }

    pub fn abandon(&self, exception: PyErr) -> Error {
        self.exception.get_or_init(|| exception);
        Error::Interrupted
    }

    /// `threads` is called for the thread budget only if `work`, in multiply-adds, is enough to parallelize.
    pub fn run<R: Send>(
        &self,
        threads: &Bound<PyAny>,
        work: usize,
        task: impl FnOnce(&ExecutionContext) -> Result<R> + Send,
    ) -> PyResult<R> {
        let py = threads.py();
        let placement = if self.flat { Placement::Caller } else { Placement::Worker };
        let budget = get_budget(threads, work)?;
        Headroom::invalidate_probe();
        // The GIL is still held, so no other Python thread can fork while the pool is locked.
        let lease = Lease::acquire(budget, placement);
        let callback =
            |progress| Python::attach(|py| self.watch(py, progress).map_err(|error| self.abandon(error)).is_ok());
        // The lease ends before the thread waits for the GIL.
        let result = py.detach(move || lease.run(&callback, task));
        self.exception.get().map_or_else(|| result.map_err(raise), |exception| Err(exception.clone_ref(py)))
    }

    fn watch(&self, py: Python, Progress { solved, problems, iterations, gap }: Progress) -> PyResult<()> {
        // Signals reach only the main thread. A task on another learns from the loop that started it.
        static STOP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        py.check_signals()?;
        STOP.import(py, "synoro.threads", "raise_if_stopped")?.call0()?;
        self.report.iter().try_for_each(|report| report.call1(py, (solved, problems, iterations, gap)).map(drop))
    }
}
