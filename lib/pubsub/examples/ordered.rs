//! Publishes each account's changes in order, through a service that fails one call in three.

use vector_gcp_emulator::{Emulator, faults};
use vector_gcp_pubsub::{BoxError, Message, PubSubSink, Topic};

struct Change {
    account: &'static str,
    balance: u32,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let emulator = Emulator::builder().faults(faults::random(1, 0.33)).start().await?;

    let writer = PubSubSink::builder()
        .topic(Topic::new("my-project", "balances")?)
        .serializer(|change: &Change| {
            Ok(Some(Message::new(change.balance.to_string()).with_ordering_key(change.account)))
        })
        // Without this line it publishes to Google, with application default credentials.
        .emulator_endpoint(emulator.address())
        .build()?
        .open()
        .await?;

    for balance in 1..=3 {
        writer.submit(["ann", "bob"].map(|account| Change { account, balance })).await?;
    }
    writer.flush().await?;

    for message in emulator.messages() {
        println!("{}: {}", message.ordering_key, message.text());
    }
    Ok(())
}
