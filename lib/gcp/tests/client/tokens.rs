//! Tokens over time: refusal, expiry and a token endpoint in trouble.

use std::time::Duration;

use futures::future::join_all;
use vector_gcp_client::Code;

use crate::{
    SECRET, assert_says, call,
    credentials::{issuer, open_with, token, user},
    grpc, post,
    server::{Server, Setup, closed_port, echo, reply},
    skip,
};

#[tokio::test]
async fn many_refusals_of_one_token_fetch_one_more() {
    let issuer = issuer().await;
    let api = Server::start(|seen, _| {
        let stale = seen.header("authorization").ends_with("-0");
        Some(if stale { reply(200, &[("grpc-status", "16")], "") } else { echo(seen) })
    })
    .await;
    let client = grpc(open_with(user(&issuer.url()), &api).await);
    join_all((0..50).map(|_| async {
        if let Err(status) = call(&client).await {
            assert_eq!(status.code, Code::Unauthenticated);
            call(&client).await.unwrap();
        }
    }))
    .await;
    assert_eq!(issuer.seen().len(), 2);
}

#[tokio::test]
async fn a_token_that_is_expired_refused_or_withheld_is_not_asked_for_on_every_call() {
    for (expires_in, api_status) in [(Some(0), 200), (Some(3600), 401), (None, 200)] {
        let api = Server::start(move |_, _| Some(reply(api_status, &[], ""))).await;
        let answer = move || expires_in.map_or_else(|| reply(503, &[], ""), |secs| token(0, secs));
        let issuer = Server::start(move |_, _| Some(answer())).await;
        let connection = open_with(user(&issuer.url()), &api).await;
        let began = tokio::time::Instant::now();
        while began.elapsed().as_secs() < 60 {
            assert_eq!(post(&connection).await.is_ok(), expires_in == Some(0));
            skip(Duration::from_millis(200)).await;
        }
        assert!((10..30).contains(&issuer.seen().len()), "{}", issuer.seen().len());
    }
}

#[tokio::test]
async fn a_token_is_kept_until_it_expires() {
    let api = Server::echo(Setup::default()).await;
    let issuer = Server::start(|_, number| Some(token(number, 3600))).await;
    let connection = open_with(user(&issuer.url()), &api).await;
    for (seconds, first) in [(0, true), (3000, true), (601, false)] {
        skip(Duration::from_secs(seconds)).await;
        post(&connection).await.unwrap();
        assert_eq!(api.last().header("authorization") == "Bearer hunter2-0", first);
    }
}

#[tokio::test]
async fn a_hanging_token_request_fails_its_waiters_once_and_is_abandoned() {
    let api = Server::echo(Setup::default()).await;
    let issuer = Server::start(|_, number| (number > 0).then(|| token(number, 3600))).await;
    let connection = open_with(user(&issuer.url()), &api).await;
    let (outcomes, ()) = tokio::join!(join_all((0..5).map(|_| post(&connection))), async {
        issuer.wait_for(1).await;
        skip(Duration::from_secs(11)).await;
    });
    assert!(outcomes.into_iter().all(|outcome| outcome.unwrap_err().code == Code::Unavailable));
    post(&connection).await.unwrap();
    assert_eq!(issuer.seen().len(), 2);
}

#[tokio::test]
async fn outages_and_refusals_are_told_apart_and_neither_is_final() {
    let api = Server::echo(Setup::default()).await;
    let issuer = Server::start(|_, number| {
        Some(match number {
            0 => reply(503, &[], SECRET),
            1 => reply(400, &[], format!(r#"{{"error":"invalid_grant","detail":"{SECRET}"}}"#)),
            2 => reply(200, &[], format!(r#"{{"expires_in":"{SECRET}"}}"#)),
            _ => token(number, 3600),
        })
    })
    .await;
    let connection = open_with(user(&format!("{}/?k={SECRET}", issuer.url())), &api).await;
    assert_says(&post(&connection).await.unwrap_err(), &["UNAVAILABLE", "503", "ann@acme.test"]);
    assert_says(&post(&connection).await.unwrap_err(), &["UNAUTHENTICATED", "invalid_grant"]);
    skip(Duration::from_secs(1)).await;
    assert_says(&post(&connection).await.unwrap_err(), &["UNAUTHENTICATED"]);
    skip(Duration::from_secs(1)).await;
    post(&connection).await.unwrap();
}

#[tokio::test]
async fn a_token_endpoint_that_is_down_fails_calls_and_not_opening() {
    let (api, (_socket, address)) = (Server::echo(Setup::default()).await, closed_port());
    let connection = open_with(user(&format!("http://{address}")), &api).await;
    assert_says(&post(&connection).await.unwrap_err(), &["UNAVAILABLE", "refused"]);
}
