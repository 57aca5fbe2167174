//! Deadlines and eviction, on pipes and a clock that jumps.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::*;

const REQUEST: &[u8] = b"GET /nowhere HTTP/1.1\r\nHost: test\r\n\r\n";

/// A client whose pipe holds `capacity` bytes, and the seconds after which the server ends it.
async fn connect(capacity: usize) -> (DuplexStream, JoinHandle<u64>) {
    let (feed, _) = Feed::spawn(|| Ok::<_, ()>(())).unwrap();
    let (routes, connections) = (Routes::new(feed.into()), Connections::new(1).into());
    let server = Server { routes, config: WebConfig::default(), connections };
    let (slot, begun) = (server.connections.admit().await, Instant::now());
    let (client, stream) = duplex(capacity);
    let ended = tokio::spawn(async move {
        let (policy, peer) = (server.config.policy(), [127, 0, 0, 1].into());
        let talk = server.converse(Box::new(stream), peer, &slot, &policy);
        _ = within_limits(async { talk.await.map_err(io::Error::other) }, &slot).await;
        begun.elapsed().as_secs()
    });
    (client, ended)
}

async fn is_evicted(slot: &Slot) -> bool {
    timeout(Duration::ZERO, slot.ended()).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_has_ten_seconds() {
    let (_client, ended) = connect(4096).await;
    assert_eq!(ended.await.unwrap(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_later_request_has_ten_seconds_however_it_trickles() {
    let (mut client, ended) = connect(4096).await;
    client.write_all(REQUEST).await.unwrap();
    sleep(Duration::from_secs(60)).await;
    for byte in REQUEST {
        _ = client.write_all(&[*byte]).await;
        sleep(Duration::from_secs(3)).await;
    }
    assert_eq!(ended.await.unwrap(), 70);
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_kept_between_scrapes_and_ends_when_they_do() {
    let (mut client, ended) = connect(4096).await;
    for _ in 0..3 {
        client.write_all(REQUEST).await.unwrap();
        sleep(Duration::from_secs(120)).await;
    }
    assert_eq!(ended.await.unwrap(), 2 * 120 + 150);
    let mut answers = String::new();
    client.read_to_string(&mut answers).await.unwrap();
    assert_eq!(answers.matches("HTTP/1.1 404").count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_client_has_thirty_seconds_to_read() {
    let (mut client, ended) = connect(64).await;
    client.write_all(REQUEST).await.unwrap();
    assert_eq!(ended.await.unwrap(), 30);
}

#[tokio::test(start_paused = true)]
async fn at_the_cap_the_idlest_goes_and_never_one_that_is_being_answered() {
    // So many listeners leave room for two connections.
    let connections = Arc::new(Connections::new(1000));
    let (older, newer) = (connections.admit().await, connections.admit().await);
    older.enter(Phase::Answering);
    sleep(Duration::from_secs(1)).await;
    newer.enter(Phase::Idle);
    let (third, ()) = tokio::join!(connections.admit(), async move {
        assert_eq!(newer.ended().await, "its place was needed");
    });
    assert!(!is_evicted(&older).await);

    sleep(Duration::from_secs(1)).await;
    older.enter(Phase::Idle);
    sleep(Duration::from_secs(1)).await;
    connections.make_room().await;
    assert_eq!([is_evicted(&older).await, is_evicted(&third).await], [false, true]);
}

#[tokio::test(start_paused = true)]
async fn slow_readers_cannot_hold_many_old_bodies() {
    let (connections, mut slots) = (Arc::new(Connections::new(1)), Vec::new());
    for body in [1, 2, 2, 2, 3, 4] {
        let slot = connections.admit().await;
        slot.enter(Phase::Sending { body, length: 3 << 20 });
        slots.push(slot);
        sleep(Duration::from_secs(1)).await;
    }
    for (position, slot) in slots.iter().enumerate() {
        assert_eq!(is_evicted(slot).await, position == 0, "{position}");
    }
}
