//! Tells requests sent by a web page from those sent by a program. A page can make a browser call
//! any address, and can point its own host name at this machine (DNS rebinding).

use std::net::IpAddr;

use axum::http::{
    HeaderMap,
    header::{HOST, ORIGIN},
    uri::Authority,
};

/// Returns whether the request comes from a page that this listener did not serve.
pub fn is_from_another_site(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(ORIGIN) else {
        return false;
    };
    let site = origin
        .to_str()
        .ok()
        .and_then(|origin| origin.split_once("://"))
        .map(|(_, site)| site.as_bytes());
    !site
        .zip(headers.get(HOST))
        .is_some_and(|(site, host)| site.eq_ignore_ascii_case(host.as_bytes()))
}

/// Returns whether `Host` is absent, an IP address or `localhost`. Any other name could be
/// controlled by someone else's DNS.
pub fn names_this_machine(headers: &HeaderMap) -> bool {
    headers.get(HOST).is_none_or(|host| {
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
        })
    })
}
