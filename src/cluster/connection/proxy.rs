//! `HTTPS_PROXY` and `NO_PROXY`, by kubectl's rules.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::ConnectionError;

/// The proxy through which to reach `server`, if any.
pub fn for_server(
    server: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, ConnectionError> {
    let either_case = |name: &str| {
        let values = [variable(name), variable(&name.to_lowercase())];
        values
            .into_iter()
            .flatten()
            .map(|value| value.trim().to_owned())
            .find(|value| !value.is_empty())
    };
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let Some(proxy) = either_case(name) else { return Ok(None) };
    if is_exempt(server, &either_case("NO_PROXY").unwrap_or_default()) {
        return Ok(None);
    }
    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    url.parse().map(Some).map_err(|error| ConnectionError::BadProxy(name, error))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return true;
    }
    let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let own_port = format!(":{}", server.port_u16().unwrap_or(default_port));
    no_proxy.to_lowercase().split(',').map(str::trim).any(|entry| {
        // The matcher knows neither ports nor `*.`, and lets `.example.com` cover example.com.
        let pattern = entry
            .strip_suffix(&own_port)
            .unwrap_or(entry)
            .trim_start_matches('*')
            .trim_matches(['[', ']']);
        let is_matched = || {
            Matcher::builder().all("http://proxy").no(pattern).build().intercept(server).is_none()
        };
        entry == "*" || (!pattern.is_empty() && pattern != format!(".{host}") && is_matched())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_for(server: &str, no_proxy: &str) -> Option<String> {
        let variable = |name: &str| match name {
            "https_proxy" => Some("proxy.test:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        for_server(&server.parse().unwrap(), variable).unwrap().map(|url| url.to_string())
    }

    #[test]
    fn these_go_through_the_proxy() {
        for no_proxy in [
            "",
            ",",
            "other.test",
            "api.example.test:443",
            ".api.example.test",
            "ample.test",
            "10.0.0.0/8",
        ] {
            let proxy = proxy_for("https://api.example.test:6443", no_proxy);
            assert_eq!(proxy.as_deref(), Some("http://proxy.test:3128/"), "{no_proxy}");
        }
    }

    #[test]
    fn these_go_direct() {
        for no_proxy in
            ["*", "example.test", ".example.test", "*.example.test", "a, API.example.test:6443,"]
        {
            assert_eq!(proxy_for("https://api.example.test:6443", no_proxy), None, "{no_proxy}");
        }
        for no_proxy in ["192.0.2.1", "192.0.2.0/24", "192.0.2.1:443", "<local>,,192.0.2.1"] {
            assert_eq!(proxy_for("https://192.0.2.1", no_proxy), None, "{no_proxy}");
        }
        assert_eq!(proxy_for("https://[2001:db8::1]", "2001:db8::/32"), None);
        for loopback in ["https://localhost:6443", "https://127.0.0.1:6443", "https://[::1]"] {
            assert_eq!(proxy_for(loopback, ""), None, "{loopback}");
        }
    }
}
