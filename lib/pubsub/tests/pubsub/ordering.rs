//! Every message arrives, in order for its key, whatever the service and the network do.

use std::time::Duration;

use vector_gcp_emulator::{Emulator, Fault, faults};
use vector_gcp_pubsub::Seconds;

use crate::{LOGS, PROTOCOLS, assert_in_order, deliver_all, emulator, numbered, open, quick, sink};

#[tokio::test]
async fn keys_keep_their_order_while_a_fifth_of_calls_fail() {
    for protocol in PROTOCOLS {
        let emulator = Emulator::builder().topic(LOGS).latency(Duration::from_millis(1));
        let emulator = emulator.faults(faults::random(1, 0.2)).start().await.unwrap();
        let mut options = quick(protocol);
        options.batch.max_events = 50.try_into().unwrap();
        deliver_all(&open(sink(&emulator, options)).await, numbered(20_000, 40)).await;
        assert_in_order(&emulator, 20_000, 40);
        assert!(emulator.counters().messages > 20_000, "no reply was lost");
        assert!(emulator.counters().peak_calls_in_flight > 1, "keys waited for each other");
    }
}

#[tokio::test]
async fn a_connection_that_is_reset_silent_or_sent_away_loses_nothing() {
    for protocol in PROTOCOLS {
        for fault in [Fault::Reset, Fault::Hang, Fault::GoAway, Fault::BadGateway] {
            let emulator = emulator().await;
            let pass = Fault::Delay(Duration::ZERO);
            emulator.set_faults(faults::next([pass.clone(), fault.clone(), pass, fault]));
            let mut options = quick(protocol);
            options.batch.max_events = 10.try_into().unwrap();
            options.request.timeout_secs = Seconds::from_millis(300);
            deliver_all(&open(sink(&emulator, options)).await, numbered(200, 4)).await;
            assert_in_order(&emulator, 200, 4);
        }
    }
}
