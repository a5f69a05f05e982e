//! Telling a web page's request from a program's. A page can make a browser call any address, also
//! under a name of the page's own that resolves to this machine.

use std::net::IpAddr;

use axum::http::{
    HeaderMap,
    header::{HOST, ORIGIN},
    uri::Authority,
};

/// Whether a page that this listener did not serve has sent the request.
pub fn is_from_another_site(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(ORIGIN) else { return false };
    let site =
        origin.to_str().ok().and_then(|origin| origin.split_once("://")).map(|(_, site)| site.as_bytes());
    !site.zip(headers.get(HOST)).is_some_and(|(site, host)| site.eq_ignore_ascii_case(host.as_bytes()))
}

/// Whether `Host` is absent, an address or `localhost`: not a name that someone else's DNS controls.
pub fn names_this_machine(headers: &HeaderMap) -> bool {
    headers.get(HOST).is_none_or(|host| {
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
        })
    })
}
