//! Running a job on its lease, and fork-join loops within the job.

use std::cell::Cell;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use super::cancellation::{InlinePoller, JobStatus, POLL_INTERVAL, Progress, ProgressCallback};
use super::lock;
use super::pool::{Lease, Placement};
use crate::memory::collect;
use crate::{Error, Result};

const SPIN_WAIT_TIMEOUT: Duration = Duration::from_micros(400);
/// Below this many multiply-adds, waking another thread costs more than it saves.
const MIN_WORK_PER_HELPER: usize = 1 << 20;
/// A job with fewer multiply-adds runs on the calling thread alone.
pub const MIN_JOB_WORK_FOR_PARALLEL: usize = 16 * MIN_WORK_PER_HELPER;

impl Lease {
    /// Runs `job`, and polls `callback` on the calling thread until the job returns.
    pub fn run<R: Send>(&self, callback: ProgressCallback, job: impl FnOnce(&ExecutionContext) -> R + Send) -> R {
        let scheduler = self.scheduler.as_deref();
        let helper_count = scheduler.map_or(0, |scheduler| scheduler.current_num_threads() - 1);
        let mut context = ExecutionContext { scheduler, helper_count, ..ExecutionContext::default() };
        let (Some(scheduler), Placement::Worker) = (scheduler, self.placement) else {
            context.poller = Some(InlinePoller::new(callback));
            return job(&context);
        };
        let context = &context;
        let mut result = None;
        scheduler.in_place_scope(|scope| {
            // Dropping the sender signals completion, also after a panic.
            let (sender, receiver) = mpsc::channel::<()>();
            let result = &mut result;
            scope.spawn(move |_| {
                let _sender = sender;
                *result = Some(job(context));
            });
            while receiver.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                context.status.poll(callback);
            }
        });
        result.expect("the scope propagates a panic of the job")
    }
}

/// A running job's access to its threads, progress and cancellation flag. The default is serial and never cancelled.
#[derive(Default)]
pub struct ExecutionContext<'a> {
    scheduler: Option<&'a rayon::ThreadPool>,
    /// The job's threads besides the one that forks.
    helper_count: usize,
    status: JobStatus,
    /// Set when the job runs on the calling thread.
    poller: Option<InlinePoller<'a>>,
}

impl ExecutionContext<'_> {
    pub fn thread_count(&self) -> usize {
        self.helper_count + 1
    }

    /// Fails with `Error::Interrupted` if the job is cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if let Some(poller) = &self.poller {
            poller.poll_if_due(&self.status);
        }
        if self.status.is_cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn update_progress(&self, update: impl FnOnce(&mut Progress)) {
        update(&mut lock(&self.status.progress));
    }

    /// Runs `task` on every item. `work`, the total number of multiply-adds, limits the number of threads.
    ///
    /// At most `thread_count()` items are in progress at once. The error returned is that of the earliest item that failed.
    pub fn for_each<I: Send>(
        &self,
        work: usize,
        items: impl Iterator<Item = I> + Send,
        task: impl Fn(I) -> Result<()> + Sync,
    ) -> Result<()> {
        let max_helpers = items.size_hint().1.map_or(usize::MAX, |item_count| item_count.saturating_sub(1));
        let helper_count = self.helper_count.min(max_helpers).min(work / MIN_WORK_PER_HELPER);
        let queue = Mutex::new(Queue { items: items.enumerate(), first_error: None });
        let pop_item = || lock(&queue).pop();
        self.fork_join(helper_count, &|| {
            while let Some((index, item)) = pop_item() {
                if let Err(error) = self.check_cancelled().and_then(|()| task(item)) {
                    lock(&queue).record_error(index, error);
                }
            }
        });
        lock(&queue).first_error.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Like `for_each`, and returns the results in the order of the items, so that a reduction has a fixed order.
    pub fn map<I: Send, R: Send>(
        &self,
        work: usize,
        items: impl ExactSizeIterator<Item = I> + Send,
        task: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<Option<R>> = collect((0..items.len()).map(|_| None))?;
        self.for_each(work, items.zip(&mut results), |(item, slot)| task(item).map(|result| *slot = Some(result)))?;
        collect(results.into_iter().map(|result| result.expect("every item has succeeded")))
    }

    /// Runs `body` on this thread and on up to `helper_count` others.
    fn fork_join(&self, helper_count: usize, body: &(dyn Fn() + Sync)) {
        let Some(scheduler) = self.scheduler.filter(|_| helper_count > 0) else { return body() };
        let was_active = IS_FORKING_OR_SPINNING.replace(true);
        scheduler.in_place_scope(|scope| {
            for _ in 0..helper_count {
                scope.spawn(|_| {
                    body();
                    rayon::spawn(spin_wait);
                });
            }
            body();
        });
        IS_FORKING_OR_SPINNING.set(was_active);
    }
}

/// The remaining items of a loop. It yields none after an error.
struct Queue<T> {
    items: T,
    first_error: Option<(usize, Error)>,
}

impl<T: Iterator> Queue<T> {
    fn pop(&mut self) -> Option<T::Item> {
        if self.first_error.is_some() { None } else { self.items.next() }
    }

    fn record_error(&mut self, index: usize, error: Error) {
        if self.first_error.as_ref().is_none_or(|(first_index, _)| index < *first_index) {
            self.first_error = Some((index, error));
        }
    }
}

thread_local! {
    /// Such a thread must not start to spin: that would delay its own join, or nest without limit.
    static IS_FORKING_OR_SPINNING: Cell<bool> = const { Cell::new(false) };
}

/// Keeps a helper awake for the next fork. The interval between two forks is often shorter than a wake-up.
fn spin_wait() {
    if IS_FORKING_OR_SPINNING.replace(true) {
        return;
    }
    let mut idle_since = Instant::now();
    while idle_since.elapsed() < SPIN_WAIT_TIMEOUT {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => idle_since = Instant::now(),
            _ => {
                // Pausing leaves the core to its other hardware thread, which a run of system calls would not.
                (0..32).for_each(|_| std::hint::spin_loop());
                std::thread::yield_now();
            }
        }
    }
    IS_FORKING_OR_SPINNING.set(false);
}
