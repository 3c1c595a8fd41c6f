//! Senders that post a few events at a time, and retry until they get 200 or 400.

use std::{net::SocketAddr, slice, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    Result,
    event::{self, Event},
    world::World,
};

const SENDERS: usize = 16;
const KEYS_PER_SENDER: usize = 2;
const MAX_EVENTS: usize = 5;
/// Shorter than most outages, so that senders hang up on requests too.
const TIMEOUT: Duration = Duration::from_secs(10);
const BACKOFF: Duration = Duration::from_millis(250);

/// Where the program listens, while it runs.
pub type Address = watch::Receiver<Option<SocketAddr>>;

struct Sender {
    world: Arc<World>,
    keys: Vec<usize>,
    address: Address,
    client: Client<HttpConnector, Full<Bytes>>,
}

#[derive(PartialEq, Eq)]
enum Answer {
    Accepted,
    Refused,
}

pub fn spawn(producers: &mut JoinSet<Result<()>>, world: &Arc<World>, rate: f64, to: &Address) {
    for _ in 0..SENDERS {
        let sender = Sender {
            world: world.clone(),
            keys: world.ledger.new_keys(KEYS_PER_SENDER),
            address: to.clone(),
            client: Client::builder(TokioExecutor::new()).build_http(),
        };
        producers.spawn(sender.send(rate / SENDERS as f64));
    }
}

impl Sender {
    async fn send(self, rate: f64) -> Result<()> {
        let (ledger, mut rng) = (&self.world.ledger, self.world.rng(&format!("{:?}", self.keys)));
        while !self.world.is_over() {
            let count = rng.usize(1..=MAX_EVENTS);
            let next = |_| ledger.write(self.keys[rng.usize(..KEYS_PER_SENDER)]);
            let events = Vec::from_iter((0..count).map(next));
            if self.post(&events).await? == Answer::Refused {
                // One at a time, to learn which is at fault.
                for event in &events {
                    if self.post(slice::from_ref(event)).await? == Answer::Refused {
                        ledger.refuse(event);
                    }
                }
            }
            sleep(Duration::from_secs_f64(count as f64 / rate)).await;
        }
        Ok(())
    }

    async fn post(&self, events: &[Event]) -> Result<Answer> {
        let body = Bytes::from(event::lines(events)?);
        loop {
            match timeout(TIMEOUT, self.attempt(body.clone())).await {
                Ok(Ok(StatusCode::OK)) => return Ok(Answer::Accepted),
                Ok(Ok(StatusCode::BAD_REQUEST)) => return Ok(Answer::Refused),
                Ok(Ok(status)) if status != StatusCode::SERVICE_UNAVAILABLE => {
                    self.world.ledger.breach(format!("a sender got {status}"));
                }
                _ => {}
            }
            sleep(BACKOFF).await;
        }
    }

    async fn attempt(&self, body: Bytes) -> Result<StatusCode> {
        let address = self.address.borrow().ok_or("the program is not running")?;
        let request = Request::post(format!("http://{address}/")).body(Full::new(body))?;
        let (head, body) = self.client.request(request).await?.into_parts();
        body.collect().await?;
        Ok(head.status)
    }
}
