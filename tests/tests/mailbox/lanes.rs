//! Bounded lanes: every way to send, closing, and waking.

use std::collections::VecDeque;
use std::task::Poll;
use std::thread;

use postroom_mailbox::{
    Mailbox, Receiver, SendError, SendTimeoutError, Sender, TrySendError, lane,
};
use postroom_tests::{PATIENCE, Wakes, block_on, ms};

fn attached(capacity: usize) -> (Mailbox<()>, Sender<u32>, Receiver<u32>) {
    let (mut mailbox, (sender, receiver)) = (Mailbox::new(), lane(capacity));
    mailbox.attach(receiver.control());
    (mailbox, sender, receiver)
}

#[test]
fn a_sender_may_cross_catch_unwind() {
    let (_mailbox, sender, mut receiver) = attached(1);
    std::panic::catch_unwind(|| sender.try_send(7).unwrap()).unwrap();
    assert_eq!(take(&mut receiver), [7]);
}

fn take(receiver: &mut Receiver<u32>) -> Vec<u32> {
    receiver.drain().collect()
}

#[test]
fn every_way_to_send_keeps_the_order() {
    let (sender, mut receiver) = lane(8);
    sender.send(1).unwrap();
    sender.try_send(2).unwrap();
    sender.send_timeout(3, ms(0)).unwrap();
    block_on(sender.send_async(4)).unwrap();
    sender.send_all([5, 6]).unwrap();
    assert_eq!(take(&mut receiver), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_full_lane_hands_the_value_back() {
    let (_mailbox, sender, mut receiver) = attached(0);
    sender.send(1).unwrap();
    assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
    assert_eq!(sender.send_timeout(3, ms(0)), Err(SendTimeoutError::Timeout(3)));
    assert_eq!(sender.send(4), Err(SendError::OwnThread(4)));
    assert_eq!(take(&mut receiver), [1]);
}

#[test]
fn a_closed_lane_hands_the_value_back_but_keeps_what_it_accepted() {
    let (sender, mut receiver) = lane(8);
    sender.send(1).unwrap();
    sender.clone().close();
    assert_eq!(sender.send(2), Err(SendError::Closed(2)));
    assert_eq!(sender.try_send(3), Err(TrySendError::Closed(3)));
    assert_eq!(sender.send_timeout(4, PATIENCE), Err(SendTimeoutError::Closed(4)));
    assert_eq!(block_on(sender.send_async(5)), Err(SendError::Closed(5)));
    let mut many = 6..9;
    assert_eq!((sender.send_all(many.by_ref()), many), (Err(SendError::Closed(6)), 7..9));

    assert!(!receiver.is_exhausted());
    assert_eq!(take(&mut receiver), [1]);
    assert!(receiver.is_exhausted());
}

#[test]
fn only_the_last_sender_closes_the_lane_by_being_dropped() {
    let (sender, receiver) = lane::<u32>(1);
    drop(sender.clone());
    assert!(!receiver.is_exhausted());
    drop(sender);
    assert!(receiver.is_exhausted());
}

#[test]
fn an_async_send_is_woken_by_room_and_sends_nothing_if_dropped() {
    let ((sender, mut receiver), wakes) = (lane(1), Wakes::default());
    sender.send(1).unwrap();
    assert!(wakes.poll(&mut Box::pin(sender.send_async(2))).is_pending());
    let mut send = Box::pin(sender.send_async(3));
    assert!(wakes.poll(&mut send).is_pending());
    assert!(!wakes.take());

    assert_eq!(take(&mut receiver), [1]);
    assert!(wakes.take());
    assert_eq!(wakes.poll(&mut send), Poll::Ready(Ok(())));
    assert_eq!(take(&mut receiver), [3]);
}

#[test]
fn every_way_to_close_wakes_a_waiting_sender() {
    for way in ["quiesce", "close", "drop the mailbox", "drop the receiver", "close the sender"] {
        let ((mut mailbox, sender, receiver), wakes) = (attached(1), Wakes::default());
        sender.send(1).unwrap();
        let mut send = Box::pin(sender.send_async(2));
        assert!(wakes.poll(&mut send).is_pending());
        match way {
            "quiesce" => mailbox.quiesce(),
            "close" => assert_eq!(mailbox.close(), 1),
            "drop the mailbox" => drop(mailbox),
            "drop the receiver" => drop(receiver),
            _ => sender.close(),
        }
        assert!(wakes.take(), "{way}");
        assert_eq!(wakes.poll(&mut send), Poll::Ready(Err(SendError::Closed(2))), "{way}");
    }
}

#[test]
fn closing_releases_blocked_threads() {
    for _ in 0..50 {
        let (mut mailbox, sender, _receiver) = attached(1);
        thread::scope(|scope| {
            let blocking = scope.spawn(|| sender.send_all([1, 1]));
            mailbox.wait();
            let timed = scope.spawn(|| sender.send_timeout(2, PATIENCE));
            assert_eq!(mailbox.close(), 1);
            assert_eq!(blocking.join().unwrap(), Err(SendError::Closed(1)));
            assert_eq!(timed.join().unwrap(), Err(SendTimeoutError::Closed(2)));
        });
    }
}

#[test]
fn a_drain_covers_what_was_queued_and_leaves_what_it_does_not_take() {
    let (sender, mut receiver) = lane(8);
    sender.send_all([1, 2, 3]).unwrap();
    assert_eq!(receiver.drain().next(), Some(1));
    let drain = receiver.drain();
    sender.send(4).unwrap();
    assert_eq!(drain.collect::<Vec<_>>(), [2, 3]);
    assert_eq!(take(&mut receiver), [4]);
}

#[test]
fn an_idle_reader_is_woken_by_a_value_and_by_the_end_and_by_nothing_else() {
    let ((mut mailbox, sender, mut receiver), wakes) = (attached(4), Wakes::default());
    assert!(mailbox.poll_wait(&wakes.waker()).is_pending());
    drop((sender.clone(), mailbox.poster(), mailbox.waker()));
    assert!(!wakes.take());
    sender.send(1).unwrap();
    assert!(wakes.take());

    mailbox.begin_turn();
    assert!(mailbox.poll_wait(&wakes.waker()).is_ready());
    assert_eq!(take(&mut receiver), [1]);
    assert!(mailbox.poll_wait(&wakes.waker()).is_pending());
    drop(sender);
    assert!(wakes.take());
}

#[test]
fn a_paused_lane_accepts_values_but_neither_yields_them_nor_wakes_its_reader() {
    let ((mut mailbox, sender, mut receiver), wakes) = (attached(4), Wakes::default());
    receiver.control().set_paused(true);
    sender.send(1).unwrap();
    assert!(mailbox.poll_wait(&wakes.waker()).is_pending());
    sender.send(2).unwrap();
    assert!(!wakes.take());
    assert!(take(&mut receiver).is_empty());
    receiver.control().set_paused(false);
    assert_eq!(take(&mut receiver), [1, 2]);
}

#[test]
fn no_wake_up_is_lost_when_both_sides_keep_falling_asleep() {
    const EACH: u32 = 2000;
    let ((mut mailbox, sender, mut receiver), wakes) = (attached(1), Wakes::default());
    let threads = [0, 1, 2].map(|way| {
        let (sender, poster) = (sender.clone(), mailbox.poster());
        thread::spawn(move || {
            for value in 0..EACH {
                match way {
                    0 => sender.send(value).unwrap(),
                    1 => block_on(sender.send_async(value)).unwrap(),
                    _ => poster.post(()).unwrap(),
                }
            }
        })
    });
    let mut received = 0;
    while received < 3 * EACH as usize {
        if mailbox.poll_wait(&wakes.waker()).is_pending() {
            wakes.wait();
        }
        mailbox.begin_turn();
        received += std::iter::from_fn(|| mailbox.next_in_turn()).count();
        received += receiver.drain().count();
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert_eq!(mailbox.close(), 0);
}

#[test]
fn a_lane_holds_exactly_its_capacity_whenever_its_reader_stops() {
    for capacity in [1, 2, 5, 8, 100] {
        let ((sender, mut receiver), mut model, mut values) =
            (lane(capacity), VecDeque::new(), 0..);
        let mut send = |model: &mut VecDeque<u32>| {
            let value = values.next().unwrap();
            assert_eq!(sender.try_send(value).is_ok(), model.len() < capacity);
            model.extend((model.len() < capacity).then_some(value));
        };
        for round in 0..500 {
            (0..round % 7).for_each(|_| send(&mut model));
            for value in receiver.drain().take(round % 5) {
                assert_eq!(Some(value), model.pop_front());
                (0..round % 3).for_each(|_| send(&mut model));
            }
            assert_eq!(receiver.control().queued(), model.len());
        }
        assert_eq!(receiver.control().close(), model.len());
    }
}

#[test]
fn closing_during_a_drain_counts_all_that_the_drain_will_not_yield() {
    let (sender, mut receiver) = lane(8);
    let control = receiver.control();
    sender.send_all([1, 2, 3]).unwrap();
    let mut drain = receiver.drain();
    assert_eq!(drain.next(), Some(1));
    sender.send(4).unwrap();
    assert_eq!((control.close(), drain.collect()), (1, vec![2, 3]));
    assert!(receiver.is_exhausted());
}

#[test]
fn many_senders_lose_nothing_and_each_keeps_its_order() {
    let (mut mailbox, sender, mut receiver) = attached(16);
    for first in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || sender.send_all((first..40_000).step_by(4)));
    }
    drop(sender);
    let mut expected = [0, 1, 2, 3];
    while !receiver.is_exhausted() {
        assert!(mailbox.wait_timeout(PATIENCE));
        mailbox.begin_turn();
        for value in receiver.drain() {
            assert_eq!(value, expected[value as usize % 4]);
            expected[value as usize % 4] += 4;
        }
    }
    assert_eq!(expected, [40_000, 40_001, 40_002, 40_003]);
}

#[test]
fn a_sender_tells_whether_its_lane_is_closed() {
    let (sender, receiver) = lane::<u32>(1);
    assert!(!sender.is_closed());
    drop(receiver);
    assert!(sender.is_closed());
}

#[test]
fn a_batch_sends_what_fits_and_keeps_the_rest() {
    let ((_mailbox, mut sender, mut receiver), wakes) = (attached(3), Wakes::default());
    let mut batch = vec![1, 2, 3, 4];
    assert!(sender.poll_send_batch(&mut batch, &wakes.waker()).is_pending());
    assert_eq!(take(&mut receiver), [1, 2, 3]);
    assert!(wakes.take());
    assert_eq!(sender.poll_send_batch(&mut batch, &wakes.waker()), Poll::Ready(Ok(2)));
    assert_eq!(take(&mut receiver), [4]);

    drop(receiver);
    batch.push(5);
    let refused = sender.poll_send_batch(&mut batch, &wakes.waker());
    assert_eq!((refused, batch), (Poll::Ready(Err(SendError::Closed(()))), vec![5]));
}
