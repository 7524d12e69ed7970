use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    task::{Context, Poll, Wake, Waker},
    thread,
    time::Instant,
};

use super::{
    schedule::{Schedule, Timing, Waiting},
    *,
};

/// The batches that the worker makes of what is waiting. Each input is its own output.
fn batches<T: Clone>(worker: &mut Worker<T, T>) -> Vec<Vec<T>> {
    let mut seen = Vec::new();
    worker.run_waiting(|batch| seen.push_mut(batch).clone());
    seen
}

fn count(batch: &[char], wanted: char) -> usize {
    batch.iter().filter(|input| **input == wanted).count()
}

#[test]
fn a_huge_request_takes_only_what_the_others_leave() {
    let (queue, mut worker) = channel(Policy::new(101));
    let tickets = [('h', 500), ('m', 60), ('s', 1)].map(|(name, size)| queue.submit(vec![name; size]).unwrap());
    let batches = batches(&mut worker);
    assert_eq!(['h', 'm', 's'].map(|name| count(&batches[0], name)), [50, 50, 1]);
    assert_eq!(['h', 'm'].map(|name| count(&batches[1], name)), [91, 10]);
    assert_eq!(tickets.map(|ticket| ticket.wait().unwrap()), [vec!['h'; 500], vec!['m'; 60], vec!['s']]);
    assert_eq!(queue.pending(), 0);
}

#[test]
fn a_client_gains_nothing_by_making_many_requests() {
    let (queue, mut worker) = channel(Policy::new(100));
    for _ in 0..300 {
        queue.for_client(1).submit(vec!['f']).unwrap().detach();
    }
    queue.for_client(2).submit(vec!['o'; 80]).unwrap().detach();
    assert_eq!(count(&batches(&mut worker)[0], 'o'), 50);
}

#[test]
fn a_request_is_refused_by_the_work_ahead_of_its_own_end() {
    let (queue, mut worker) = channel(Policy { queue_size: 100, ..Policy::new(10) });
    let admits = |size| queue.try_submit(vec![(); size]).map(Ticket::detach).is_ok();
    assert!(admits(5000), "an empty queue takes any request");
    assert_eq!([100, 99, 50, 49].map(admits), [false, true, false, true]);
    assert_eq!(queue.pending(), 5148);
    batches(&mut worker);
    assert!(admits(100));
}

#[test]
fn arrival_order_is_kept_and_batches_are_full_by_size() {
    let (queue, mut worker) = channel(Policy { order: Order::Arrival, size: |size| *size, ..Policy::new(10) });
    for request in [vec![4, 4, 4, 1], vec![], vec![0, 8], vec![30, 2]] {
        queue.submit(request).unwrap().detach();
    }
    assert_eq!(batches(&mut worker), [vec![4, 4, 4], vec![1, 0, 8], vec![30], vec![2]]);
}

#[test]
fn extreme_sizes_neither_panic_nor_stall() {
    for (limit, order) in [(0, Order::Fair), (0, Order::Arrival), (usize::MAX, Order::Fair)] {
        let policy = Policy { order, size: |size| *size, batch_time: Some(Duration::ZERO), ..Policy::new(limit) };
        let (queue, mut worker) = channel(policy);
        let inputs = vec![usize::MAX, 0, usize::MAX, 1];
        let ticket = queue.submit(inputs.clone()).unwrap();
        batches(&mut worker);
        assert_eq!(ticket.wait(), Ok(inputs));
    }
}

#[test]
fn a_dropped_ticket_withdraws_its_request() {
    let (queue, mut worker) = channel(Policy::new(10));
    drop(queue.submit(vec![1]));
    let _kept = queue.submit(vec![2]);
    assert_eq!(batches(&mut worker), [[2]]);
}

#[test]
fn threads_get_their_own_outputs_through_a_small_queue() {
    for order in [Order::Fair, Order::Arrival] {
        let policy = Policy { order, queue_size: 8, failed: |output| output % 7 == 0, ..Policy::new(16) };
        let (queue, worker) = channel::<u64, u64>(policy);
        thread::scope(|scope| {
            for client in 0..8 {
                let queue = queue.for_client(client % 3);
                scope.spawn(move || {
                    for round in 0..200 {
                        let inputs: Vec<_> = (0..round % 40).map(|at| client << 32 | round << 16 | at).collect();
                        assert_eq!(queue.submit(inputs.clone()).unwrap().wait(), Ok(inputs));
                    }
                });
            }
            drop(queue);
            worker.run(|batch| batch);
        });
    }
}

#[test]
fn a_panic_fails_every_ticket_and_frees_those_who_wait_for_room() {
    let (queue, worker) = channel::<u8, u8>(Policy { order: Order::Arrival, queue_size: 2, ..Policy::new(1) });
    let tickets = [vec![1], vec![2, 3, 4]].map(|inputs| queue.submit(inputs).unwrap());
    thread::scope(|scope| {
        let blocked = scope.spawn(|| queue.submit(vec![5]).err());
        assert!(catch_unwind(AssertUnwindSafe(|| worker.run(|_| panic!("in the worker")))).is_err());
        assert_eq!(blocked.join().unwrap(), Some(Error::Stopped));
    });
    assert_eq!(tickets.map(Ticket::wait), [Err(Error::Stopped), Err(Error::Stopped)]);
    assert_eq!(queue.try_submit(vec![6]).unwrap_err(), Refused::Stopped(vec![6]));
}

#[test]
fn outputs_of_the_wrong_number_reach_nobody() {
    let (queue, mut worker) = channel(Policy::new(10));
    let tickets = [1, 2].map(|input| queue.submit(vec![input]).unwrap());
    worker.run_waiting(|_| vec![true]);
    assert_eq!(tickets.map(Ticket::wait), [Err(Error::Miscounted), Err(Error::Miscounted)]);
}

#[test]
fn a_ticket_is_a_future_that_wakes_its_task() {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }
    let woken = Arc::new(Flag(false.into()));
    let waker = Waker::from(woken.clone());
    let (queue, mut worker) = channel(Policy::new(10));
    let mut ticket = pin!(queue.submit(vec![1]).unwrap());
    assert_eq!(ticket.as_mut().poll(&mut Context::from_waker(&waker)), Poll::Pending);
    batches(&mut worker);
    assert!(woken.0.load(SeqCst));
    assert_eq!(ticket.poll(&mut Context::from_waker(&waker)), Poll::Ready(Ok(vec![1])));
}

#[test]
fn a_request_that_fails_is_batched_apart_and_the_next_starts_on_trial() {
    let (queue, mut worker) = channel(Policy { failed: |output| *output == 'x', ..Policy::new(1000) });
    let submit = |name| queue.submit(vec![name; 3000]).unwrap().detach();
    submit('x');
    submit('o');
    let seen = batches(&mut worker);
    assert_eq!(count(&seen[0], 'x'), 500);
    assert!(seen[1..].iter().all(|batch| count(batch, 'x') == 0 || count(batch, 'o') == 0));
    assert_eq!([seen[1][0], seen[2][0], seen[3][0]], ['x', 'o', 'x']);

    submit('x');
    assert_eq!(batches(&mut worker)[0].len(), 256);
}

#[test]
fn suspects_get_a_share_of_the_time() {
    let mut schedule = Schedule::new(&Policy::<(), ()>::new(10_000));
    let now = Instant::now();
    // Gives the limit of a batch, and then has it take this long for this many inputs.
    let mut run = |suspects, others, size, milliseconds| {
        let turn = schedule.next_turn(Waiting { suspects, others }, now);
        let timing = Timing { size, time: Duration::from_millis(milliseconds), ended: now, requests: others };
        schedule.record(turn, timing, turn.for_suspects || suspects == 0);
        turn.limit
    };
    // A failing input takes 1 ms, and a good one a tenth of that.
    assert_eq!(run(0, 1, 1000, 1000), 10_000);
    assert_eq!(run(1, 4, 1000, 1000), 1000);
    assert_eq!(run(1, 4, 10_000, 1000), 10_000);
    assert_eq!(run(1, 4, 250, 250), 250, "a fifth of the time, for one request of five");
    assert_eq!(run(1, 1, 10, 1), 10_000);
    assert_eq!([(); 5].map(|()| run(1, 0, 1000, 1000)), [20, 40, 80, 160, 200]);
}

#[test]
fn batches_are_sized_to_their_time() {
    let mut schedule =
        Schedule::new(&Policy::<(), ()> { batch_time: Some(Duration::from_secs(2)), ..Policy::new(8192) });
    let now = Instant::now();
    let limits = [(256, 250), (1, 100), (2048, 4000), (1024, 1)].map(|(size, milliseconds)| {
        let turn = schedule.next_turn(Waiting { suspects: 0, others: 1 }, now);
        let timing = Timing { size, time: Duration::from_millis(milliseconds), ended: now, requests: 1 };
        schedule.record(turn, timing, false);
        schedule.limit()
    });
    assert_eq!(limits, [2048, 2048, 1024, 8192]);
}
