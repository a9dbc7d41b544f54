//! The address of a Prometheus Pushgateway, as people type it.

use base64::prelude::*;
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

/// Where the metrics go, below the Pushgateway's root.
const JOB_PATH: &str = "/metrics/job/upgrade-sweep";

#[derive(Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Pushgateway {
    /// With a scheme, and with neither a login nor a slash at its end. It is safe to log.
    pub url: String,
    /// The `Authorization` header.
    pub login: Option<HeaderValue>,
}

impl TryFrom<String> for Pushgateway {
    type Error = &'static str;

    /// No error repeats any of `text`, which may hold a password.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a URL such as http://pushgateway.monitoring:9091";
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", &text));
        let scheme = scheme.to_lowercase();
        if !["http", "https"].contains(&scheme.as_str()) {
            return Err("the URL must start with http:// or https://");
        }
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        // It is then unclear where the host starts, and the password could go to the wrong one.
        if login.contains(['/', '?', '#']) {
            return Err("before an @, write / as %2F, ? as %3F and # as %23");
        }
        let uri: Uri = format!("{scheme}://{rest}").parse().map_err(|_| EXPECTED)?;
        let authority =
            uri.authority().filter(|authority| !authority.host().is_empty()).ok_or(EXPECTED)?;
        if authority.as_str() != authority.host() && authority.port_u16().unwrap_or(0) == 0 {
            return Err("the port must be a number from 1 to 65535");
        }
        let path = uri.path().trim_end_matches('/');
        let root = path.strip_suffix(JOB_PATH).or(path.strip_suffix("/metrics")).unwrap_or(path);
        if root.contains("/metrics/job") || uri.query().is_some() {
            return Err("expected the Pushgateway's own URL, with no job, labels or query");
        }
        let login = (!login.is_empty()).then(|| basic_auth(login));
        Ok(Self { url: format!("{scheme}://{authority}{root}"), login })
    }
}

impl Pushgateway {
    /// The URL of a group of metrics. Values are in base64, so they may be empty or hold a slash.
    pub fn group_url(&self, labels: &[(&str, &str)]) -> String {
        let segment = |(name, value): &(&str, &str)| match *value {
            "" => format!("/{name}@base64/="),
            _ => format!("/{name}@base64/{}", BASE64_URL_SAFE.encode(value)),
        };
        format!("{}{JOB_PATH}{}", self.url, labels.iter().map(segment).collect::<String>())
    }
}

fn basic_auth(login: &str) -> HeaderValue {
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let pair: Vec<_> = percent_decode_str(&format!("{user}:{password}")).collect();
    let header = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(pair)));
    let mut header = header.expect("base64 is valid in a header");
    header.set_sensitive(true);
    header
}
