use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use super::pool::Pool;
use super::{ExecutionContext, Lease, Placement, ThreadBudget, lock};
use crate::Error;

const PLACEMENTS: [Placement; 2] = [Placement::Caller, Placement::Worker];

fn exclusive(thread_count: usize) -> ThreadBudget {
    ThreadBudget { thread_count, is_shared: false }
}

fn run_job<R: Send>(lease: &Lease, job: impl FnOnce(&ExecutionContext) -> R + Send) -> R {
    lease.run(&|_| true, job)
}

/// Returns when `thread_count` threads have called it with this counter, and panics if they never do.
fn wait_for_threads(counter: &AtomicUsize, thread_count: usize) {
    let start = Instant::now();
    counter.fetch_add(1, SeqCst);
    while counter.load(SeqCst) < thread_count {
        assert!(start.elapsed() < Duration::from_secs(60), "fewer than {thread_count} threads run concurrently");
        thread::sleep(Duration::from_millis(1));
    }
}

/// The threads that run a nested loop whose first items wait for `concurrent_count` threads.
fn collect_thread_ids(lease: &Lease, counter: &AtomicUsize, concurrent_count: usize) -> HashSet<ThreadId> {
    let thread_ids = Mutex::new(HashSet::new());
    let record_thread = |_| {
        lock(&thread_ids).insert(thread::current().id());
        wait_for_threads(counter, concurrent_count);
        thread::sleep(Duration::from_micros(200));
        Ok(())
    };
    let run_inner_loop = |context: &ExecutionContext| context.for_each(usize::MAX, 0..16, record_thread);
    run_job(lease, |context| context.for_each(usize::MAX, 0..8, |_| run_inner_loop(context))).unwrap();
    thread_ids.into_inner().unwrap()
}

#[test]
fn a_job_runs_on_exactly_its_budget() {
    let mut pool = Pool::new(64);
    for thread_count in [7, 2, 2, 4] {
        for placement in PLACEMENTS {
            let lease = pool.lease(exclusive(thread_count), placement);
            assert_eq!(collect_thread_ids(&lease, &AtomicUsize::new(0), thread_count).len(), thread_count);
        }
    }
}

#[test]
fn concurrent_jobs_each_get_their_budget() {
    let mut pool = Pool::new(64);
    let counter = AtomicUsize::new(0);
    let leases = [PLACEMENTS, PLACEMENTS].concat().into_iter().map(|placement| pool.lease(exclusive(3), placement));
    thread::scope(|scope| {
        for lease in leases {
            let counter = &counter;
            scope.spawn(move || assert_eq!(collect_thread_ids(&lease, counter, 12).len(), 3));
        }
    });
}

#[test]
fn concurrent_jobs_with_a_shared_budget_use_one_team() {
    let mut pool = Pool::new(64);
    let budget = ThreadBudget { thread_count: 4, is_shared: true };
    let leases: Vec<Lease> = (0..5).map(|_| pool.lease(budget, Placement::Worker)).collect();
    assert!(leases.iter().all(|lease| run_job(lease, |context| context.thread_count()) == 4));
    assert_eq!(pool.count_threads(), 4);
}

#[test]
fn the_pool_grows_only_to_the_largest_sequential_budget() {
    let mut pool = Pool::new(64);
    for thread_count in (2..=9).chain((2..9).rev()) {
        let lease = pool.lease(exclusive(thread_count), PLACEMENTS[thread_count % 2]);
        let squares = run_job(&lease, |context| context.map(usize::MAX, 0..100, |item| Ok(item * item)));
        assert_eq!(squares, Ok((0..100).map(|item| item * item).collect()));
    }
    assert_eq!(pool.count_threads(), 9);
}

#[test]
fn a_job_gets_the_remaining_threads_of_a_full_pool() {
    let mut pool = Pool::new(6);
    let leases = [4, 4, 4].map(|thread_count| pool.lease(exclusive(thread_count), Placement::Worker));
    assert_eq!(leases.map(|lease| run_job(&lease, |context| context.thread_count())), [4, 2, 1]);
}

#[test]
fn a_job_started_on_a_worker_is_serial() {
    let lease = Pool::new(2).lease(exclusive(2), Placement::Worker);
    let run_nested_job = || run_job(&Lease::acquire(exclusive(4), Placement::Worker), |context| context.thread_count());
    assert_eq!(run_job(&lease, |_| run_nested_job()), 1);
}

#[test]
fn the_error_of_the_earliest_item_is_returned() {
    let lease = Pool::new(4).lease(exclusive(4), Placement::Worker);
    let fail_from_item_10 = |item| if item < 10 { Ok(()) } else { Err(Error::OutOfMemory(item)) };
    let result = run_job(&lease, |context| context.for_each(usize::MAX, 0..1000, fail_from_item_10));
    assert_eq!(result, Err(Error::OutOfMemory(10)));
}

#[test]
fn the_callback_cancels_a_job_from_the_calling_thread() {
    let caller = thread::current().id();
    let cancel_on_caller = |_| thread::current().id() != caller;
    for placement in PLACEMENTS {
        let lease = Pool::new(3).lease(exclusive(3), placement);
        let result = lease.run(&cancel_on_caller, |context| context.for_each(usize::MAX, 0_u64.., |_| Ok(())));
        assert_eq!(result, Err(Error::Interrupted));
    }
}

#[test]
fn a_team_is_usable_after_a_panic() {
    let mut pool = Pool::new(2);
    let lease = pool.lease(exclusive(2), Placement::Worker);
    assert!(thread::spawn(move || run_job(&lease, |_| panic!("expected by the test"))).join().is_err());
    let lease = pool.lease(exclusive(2), Placement::Worker);
    assert_eq!(collect_thread_ids(&lease, &AtomicUsize::new(0), 2).len(), 2);
}
