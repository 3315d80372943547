//! The process's one pool of worker threads.
//!
//! As in OpenMP, a job leases a *team*: as many workers as its budget, with their own work-stealing scheduler. No other
//! worker can run the job's tasks, so the budget is exact, and a fork neither scans nor wakes the rest of the pool.
//!
//! An idle team is cached for the next job with the same budget, and dissolved when another budget needs its workers.
//! The pool starts a thread only when every worker is leased, so its size is the peak sum of concurrent budgets.

use std::sync::{Arc, Mutex, mpsc};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use super::lock;
use crate::memory::Headroom;

/// The limit on the pool's size. A job gets fewer threads than its budget if other jobs hold the rest.
const MAX_THREADS: usize = 512;
/// A thread's stack and thread-local storage, whose allocation aborts the process if it fails. glibc also maps 128 MB to
/// create the thread's `malloc` arena. Without one, each allocation of the thread takes a whole page.
const THREAD_BYTES: usize = if cfg!(all(target_os = "linux", target_env = "gnu")) { 131 << 20 } else { 3 << 20 };

static POOL: Mutex<Option<Pool>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq)]
pub struct ThreadBudget {
    pub thread_count: usize,
    /// Whether concurrent jobs with an equal budget use the same team. It keeps jobs that each ask for all the cores
    /// from oversubscribing them.
    pub is_shared: bool,
}

/// The thread that runs the serial part of a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// Saves two wake-ups, but the caller steals no task while it waits for a join. For a job that is one loop.
    Caller,
    /// The caller only polls the progress callback. For a job with nested or repeated forks.
    Worker,
}

/// The threads of one job. Dropping it returns them to the pool.
pub struct Lease {
    /// `None` if the job runs on the calling thread alone.
    pub(super) scheduler: Option<Arc<rayon::ThreadPool>>,
    pub(super) placement: Placement,
}

impl Lease {
    /// Grants fewer threads than the budget if the system refuses to start them, which changes no result.
    ///
    /// Takes a process-wide lock, so call it where no other thread can `fork`.
    pub fn acquire(budget: ThreadBudget, placement: Placement) -> Self {
        // A job that a worker starts, from a callback, is within the budget of the worker's own job.
        if budget.thread_count <= 1 || rayon::current_thread_index().is_some() {
            return Self { scheduler: None, placement };
        }
        let mut pool = lock(&POOL);
        // A forked child inherits the teams without their threads. Dropping them could wait for a lock forever.
        std::mem::forget(pool.take_if(|pool| pool.process_id != std::process::id()));
        pool.get_or_insert_with(|| Pool::new(MAX_THREADS)).lease(budget, placement)
    }
}

/// A thread that runs each scheduler loop that it receives, until that scheduler is dropped.
struct Worker(mpsc::Sender<ThreadBuilder>);

impl Worker {
    fn spawn(index: usize) -> Option<Self> {
        let _headroom = Headroom::reserve(THREAD_BYTES).ok()?;
        let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
        let builder = std::thread::Builder::new().name(format!("synoro-{index}"));
        let (started_sender, started_receiver) = mpsc::channel();
        let run_worker = move || {
            // Sending allocates, so the arena exists before the reservation ends.
            let _ = started_sender.send(());
            receiver.into_iter().for_each(ThreadBuilder::run);
        };
        builder.spawn(run_worker).ok()?;
        started_receiver.recv().ok()?;
        Some(Self(sender))
    }
}

struct Team {
    scheduler: Arc<rayon::ThreadPool>,
    workers: Vec<Worker>,
    /// The request of the latest lease.
    budget: ThreadBudget,
    placement: Placement,
    /// With `Placement::Caller`, the caller replaces one worker, which blocks until this is dropped.
    parked_worker: Option<mpsc::Sender<()>>,
}

impl Team {
    fn new(workers: Vec<Worker>, budget: ThreadBudget) -> Self {
        let scheduler = ThreadPoolBuilder::new()
            .num_threads(workers.len())
            .spawn_handler(|thread| {
                workers[thread.index()].0.send(thread).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
            })
            .build()
            .expect("a worker receives for as long as its sender exists");
        Self { scheduler: Arc::new(scheduler), workers, budget, placement: Placement::Worker, parked_worker: None }
    }

    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.scheduler) == 1
    }

    /// The team must be idle if `placement` changes it: a worker that waits for a join must not take the parking task.
    fn lease(&mut self, budget: ThreadBudget, placement: Placement) -> Lease {
        if placement != self.placement {
            self.parked_worker = (placement == Placement::Caller).then(|| self.park_worker());
        }
        self.budget = budget;
        self.placement = placement;
        Lease { scheduler: Some(self.scheduler.clone()), placement }
    }

    fn park_worker(&self) -> mpsc::Sender<()> {
        let (sender, receiver) = mpsc::channel();
        self.scheduler.spawn(move || receiver.into_iter().for_each(drop));
        sender
    }
}

pub(super) struct Pool {
    process_id: u32,
    max_threads: usize,
    /// From the least to the most recently leased.
    teams: Vec<Team>,
    unassigned_workers: Vec<Worker>,
}

impl Pool {
    pub fn new(max_threads: usize) -> Self {
        Self { process_id: std::process::id(), max_threads, teams: Vec::new(), unassigned_workers: Vec::new() }
    }

    pub fn count_threads(&self) -> usize {
        self.unassigned_workers.len() + self.teams.iter().map(|team| team.workers.len()).sum::<usize>()
    }

    pub fn lease(&mut self, budget: ThreadBudget, placement: Placement) -> Lease {
        let Some(mut team) = self.take_team(budget, placement).or_else(|| self.form_team(budget)) else {
            return Lease { scheduler: None, placement };
        };
        let lease = team.lease(budget, placement);
        self.teams.push(team);
        lease
    }

    /// An existing team that can serve the request.
    fn take_team(&mut self, budget: ThreadBudget, placement: Placement) -> Option<Team> {
        let has_size = |team: &Team| team.workers.len() == budget.thread_count;
        let is_shareable = |team: &Team| budget.is_shared && team.budget == budget && team.placement == placement;
        let shared_index = self.teams.iter().rposition(|team| has_size(team) && is_shareable(team));
        let index = shared_index.or_else(|| self.teams.iter().rposition(|team| has_size(team) && team.is_idle()))?;
        Some(self.teams.remove(index))
    }

    /// `None` if fewer than two workers are available.
    fn form_team(&mut self, budget: ThreadBudget) -> Option<Team> {
        while self.unassigned_workers.len() < budget.thread_count {
            if let Some(index) = self.teams.iter().position(Team::is_idle) {
                self.unassigned_workers.extend(self.teams.remove(index).workers);
            } else if self.count_threads() < self.max_threads
                && let Some(worker) = Worker::spawn(self.count_threads())
            {
                self.unassigned_workers.push(worker);
            } else {
                break;
            }
        }
        let size = budget.thread_count.min(self.unassigned_workers.len());
        (size > 1).then(|| Team::new(self.unassigned_workers.drain(..size).collect(), budget))
    }
}
