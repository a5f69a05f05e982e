//! Serves HTTP routes on a port.

use std::{future::ready, pin::pin, time::Duration};

use axum::{Router, http::StatusCode, response::IntoResponse};
use futures_util::future::Either;
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::port::{Peer, Port, Stream};

/// The time limit for a request's head, which also limits the idle time between requests. Common
/// clients close an idle connection sooner.
const HEAD_WAIT: Duration = Duration::from_secs(120);
const MAX_HEAD: usize = 64 << 10;
pub const BODY_WAIT: Duration = Duration::from_secs(60);

/// Serves `routes` until `closing` is cancelled, and then lets requests in progress finish. Each
/// request carries its [`Peer`] as an extension.
pub async fn serve_http(
    port: Port,
    routes: Router,
    closing: CancellationToken,
    tasks: TaskTracker,
) {
    let routes = TowerToHyperService::new(routes);
    let ending = closing.clone();
    let handle = move |stream: Stream, peer: Peer| {
        let routes = routes.clone();
        let ending = ending.clone();
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            // hyper's own limit lets a larger head through if it arrives at once.
            if head_size(&request) > MAX_HEAD {
                let refusal = (
                    StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
                    format!("a request's head has at most {} KiB", MAX_HEAD >> 10),
                );
                return Either::Left(ready(Ok(refusal.into_response())));
            }
            Either::Right(routes.call(request))
        });
        async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(HEAD_WAIT)
                .max_buf_size(MAX_HEAD);
            let mut connection = pin!(
                http.serve_connection(TokioIo::new(stream), service)
                    .with_upgrades()
            );
            if ending.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        }
    };
    port.serve(&closing, &tasks, unavailable, handle).await;
}

fn head_size(request: &Request<Incoming>) -> usize {
    let path = request.uri().path_and_query();
    let mut size = path.map_or(0, |path| path.as_str().len());
    for (name, value) in request.headers() {
        size += name.as_str().len() + value.len() + ": \r\n".len();
    }
    size
}

/// The response to a connection that is over the limit.
fn unavailable(why: &str) -> Vec<u8> {
    let response = format!(
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n\
         content-length: {}\r\n\r\n{why}",
        why.len()
    );
    response.into_bytes()
}
