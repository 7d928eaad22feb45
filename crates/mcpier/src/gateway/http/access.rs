//! Who may use the gateway over HTTP.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::{HeaderMap, StatusCode};
use mcpier_protocol::server::random_id;

use super::reply::Rejection;
use crate::host::{Host, Problem};
use crate::store::{self, Durability};
use crate::{Environment, StoreError};

/// The variable that sets the token. Keep it out of the host's environment, so that no server can be given it.
pub const TOKEN_VARIABLE: &str = "MCPIER_SERVE_TOKEN";

/// The bearer token: the one in [`TOKEN_VARIABLE`], or else one that is made once and kept private.
pub fn token(environment: &Environment) -> Result<String, StoreError> {
    if let Some(token) = environment
        .setting(TOKEN_VARIABLE)
        .map(str::trim)
        .filter(|token| !token.is_empty())
    {
        return Ok(token.to_owned());
    }
    let path = environment.state_dir().join("serve-token.json");
    let _turn = store::lock(&path)?;
    if let Some(token) = store::load(&path)? {
        return Ok(token);
    }
    let token = format!("mcpier_{}", random_id());
    store::save(&path, &token, Durability::Synced).map(|()| token)
}

/// What an HTTP request must show. It holds a secret, so it is not `Debug`.
#[derive(Clone)]
pub struct Access {
    /// The bearer token. With `None`, whoever can reach the port can use every server.
    pub token: Option<String>,
    /// The host names that `Host` and `Origin` may give, besides those of the loopback interface.
    pub hosts: Vec<String>,
}

impl Access {
    pub(super) fn check(&self, headers: &HeaderMap, host: &Host) -> Result<(), Rejection> {
        let refusal =
            |status, message, problem| Rejection::new(status, host.with_hint(message, problem));
        let text = |name| {
            headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        // DNS rebinding needs a name, so an address is always safe here.
        let name = without_port(text(HOST).unwrap_or_default());
        if name.parse::<IpAddr>().is_err() && !self.knows(name) {
            let message = "This Host is not allowed";
            return Err(refusal(
                StatusCode::FORBIDDEN,
                message,
                Problem::UnknownHost,
            ));
        }
        if let Some(origin) = text(ORIGIN)
            && !origin
                .split_once("://")
                .is_some_and(|(_, authority)| self.knows(without_port(authority)))
        {
            let message = "This Origin is not allowed";
            return Err(refusal(
                StatusCode::FORBIDDEN,
                message,
                Problem::UnknownHost,
            ));
        }
        let Some(token) = &self.token else {
            return Ok(());
        };
        match text(AUTHORIZATION).and_then(|value| value.split_once(' ')) {
            Some((scheme, shown))
                if scheme.eq_ignore_ascii_case("bearer") && is_same(shown.trim(), token) =>
            {
                Ok(())
            }
            _ => Err(refusal(
                StatusCode::UNAUTHORIZED,
                "Send the header Authorization: Bearer TOKEN",
                Problem::NoToken,
            )),
        }
    }

    fn knows(&self, host: &str) -> bool {
        host.eq_ignore_ascii_case("localhost")
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
            || self.hosts.iter().any(|known| {
                let authority = known
                    .split_once("://")
                    .map_or(known.as_str(), |(_, rest)| rest);
                without_port(authority.split('/').next().unwrap_or_default())
                    .eq_ignore_ascii_case(host)
            })
    }
}

fn without_port(authority: &str) -> &str {
    let is_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    let host = authority
        .rsplit_once(':')
        .filter(is_port)
        .map_or(authority, |(host, _)| host);
    host.strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'))
        .unwrap_or(host)
}

/// Takes as long for a guess that starts right as for one that starts wrong.
fn is_same(shown: &str, token: &str) -> bool {
    let difference = shown
        .bytes()
        .zip(token.bytes())
        .fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b)));
    shown.len() == token.len() && difference == 0
}
