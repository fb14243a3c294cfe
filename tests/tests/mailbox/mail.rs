//! The control lane: suspension, quiescing and closing. The conformance scenarios cover its order.

use postroom_mailbox::{Mailbox, Poster, ReplyError, SendError, TrySendError, lane, reply};
use postroom_tests::{Wakes, ms};

fn turn<M>(mailbox: &mut Mailbox<M>) -> Vec<M> {
    mailbox.begin_turn();
    std::iter::from_fn(|| mailbox.next_in_turn()).collect()
}

#[test]
fn the_flag_tells_input_to_yield_to_mail_posted_since_the_turn_began() {
    let mut mailbox = Mailbox::new();
    assert!(!mailbox.has_mail());
    mailbox.poster().post(1).unwrap();
    assert!(mailbox.has_mail() && mailbox.flag().is_raised());
    assert_eq!(turn(&mut mailbox), [1]);
    assert!(!mailbox.has_mail());
}

#[test]
fn a_quiesced_mailbox_refuses_mail_and_input_but_can_be_drained() {
    let (mut mailbox, (sender, receiver)) = (Mailbox::new(), lane(4));
    let poster = mailbox.poster();
    poster.post(1).unwrap();
    poster.post_urgent(2).unwrap();
    mailbox.quiesce();
    mailbox.attach(receiver.control());

    assert_eq!(poster.post(3), Err(SendError::Closed(3)));
    assert_eq!(poster.post_urgent(4), Err(SendError::Closed(4)));
    assert_eq!(sender.try_send(5), Err(TrySendError::Closed(5)));
    assert_eq!(turn(&mut mailbox), [2, 1]);
}

#[test]
fn closing_counts_what_it_drops_and_fails_the_replies_inside() {
    let (mut mailbox, (sender, receiver)) = (Mailbox::new(), lane(4));
    mailbox.attach(receiver.control());
    sender.send_all([1, 2]).unwrap();
    let (responder, reply) = reply::<()>();
    mailbox.poster().post(responder).unwrap();

    assert_eq!([mailbox.close(), mailbox.close()], [3, 0]);
    assert_eq!(reply.wait(), Err(ReplyError::Dropped));
    assert!(turn(&mut mailbox).is_empty());
}

#[test]
fn suspended_input_does_not_wake_the_task_but_mail_does() {
    let (mut mailbox, (sender, receiver), wakes) = (Mailbox::new(), lane(4), Wakes::default());
    mailbox.attach(receiver.control());
    mailbox.set_input_suspended(true);
    assert!(mailbox.poll_wait(&wakes.waker()).is_pending());
    sender.send(1).unwrap();
    assert!(!wakes.take());
    mailbox.poster().post(2).unwrap();
    assert!(wakes.take());

    assert_eq!(turn(&mut mailbox), [2]);
    assert!(mailbox.poll_wait(&wakes.waker()).is_pending());
    mailbox.set_input_suspended(false);
    assert!(mailbox.poll_wait(&wakes.waker()).is_ready());
}

#[test]
fn mail_that_a_turn_left_unread_keeps_the_task_awake() {
    for post in [Poster::post, Poster::post_urgent] {
        let mut mailbox = Mailbox::new();
        post(&mailbox.poster(), 1).unwrap();
        mailbox.begin_turn();
        assert!(mailbox.poll_wait(&Wakes::default().waker()).is_ready());
    }
}

#[test]
fn a_full_lane_that_is_paused_or_suspended_lets_the_task_sleep() {
    let (mut mailbox, (sender, receiver)) = (Mailbox::<()>::new(), lane(1));
    mailbox.attach(receiver.control());
    sender.send(1).unwrap();
    for (paused, suspended) in [(true, false), (false, true), (true, true), (false, false)] {
        receiver.control().set_paused(paused);
        mailbox.set_input_suspended(suspended);
        assert_eq!(mailbox.wait_timeout(ms(0)), !paused && !suspended);
    }
}
