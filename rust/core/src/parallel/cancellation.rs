//! A job's progress and its cancellation flag.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use super::lock;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The progress of a fit.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub solved: usize,
    pub problems: usize,
    pub iterations: u64,
    pub gap: f64,
}

/// Called on the thread that started a job, once per `POLL_INTERVAL`. Returning false cancels the job.
pub type ProgressCallback<'a> = &'a (dyn Fn(Progress) -> bool + Sync);

#[derive(Default)]
pub(super) struct JobStatus {
    pub progress: Mutex<Progress>,
    is_cancelled: AtomicBool,
}

impl JobStatus {
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    pub fn poll(&self, callback: ProgressCallback) {
        let progress = *lock(&self.progress);
        if !self.is_cancelled() && !callback(progress) {
            self.is_cancelled.store(true, Relaxed);
        }
    }
}

/// Polls the callback between the items of a job that runs on the calling thread.
pub(super) struct InlinePoller<'a> {
    callback: ProgressCallback<'a>,
    caller: ThreadId,
    last_poll: Mutex<Instant>,
}

impl<'a> InlinePoller<'a> {
    pub fn new(callback: ProgressCallback<'a>) -> Self {
        Self { callback, caller: std::thread::current().id(), last_poll: Mutex::new(Instant::now()) }
    }

    pub fn poll_if_due(&self, status: &JobStatus) {
        if self.caller != std::thread::current().id() {
            return;
        }
        let mut last_poll = lock(&self.last_poll);
        if last_poll.elapsed() >= POLL_INTERVAL {
            status.poll(self.callback);
            *last_poll = Instant::now();
        }
    }
}
