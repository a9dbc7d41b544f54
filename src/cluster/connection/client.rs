//! Puts the HTTP client together. kube's own cannot be given the TLS configuration
//! of `tls`, sends a SOCKS proxy no login, and stalls each connection's first request for 40 ms.

use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::connect::{
            Connect, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioExecutor,
};
use kube::{Client, Config, client::ConfigExt};
use tower::BoxError;

use super::tls;
use crate::cluster::transport::USE_KUBECTL_PROXY;

pub fn build(config: Config) -> Result<Client, BoxError> {
    let tls = tls::configure(&config)?;
    let server_name = config.tls_server_name.clone().map(TryInto::try_into).transpose();
    let server_name = server_name.map_err(|why| format!("tls-server-name: {why}"))?;
    let https = || {
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        if let Some(name) = server_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        https.enable_http1()
    };
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);

    let Some(url) = &config.proxy_url else {
        return with_connector(https().wrap_connector(tcp), &config);
    };
    let proxy = split_login(url, &config.cluster_url)?;
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return with_connector(https().wrap_connector(socks), &config);
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), https().wrap_connector(tcp));
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    with_connector(https().wrap_connector(tunnel), &config)
}

/// Splits the proxy's URL into its address and its login.
fn split_login(proxy: &Uri, server: &Uri) -> Result<Intercept, &'static str> {
    let is_known = matches!(proxy.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let split = Matcher::builder().all(proxy.to_string()).build().intercept(server);
    split.filter(|_| is_known).ok_or("a proxy's URL must start with http://, https:// or socks5://")
}

fn with_connector(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: &Config,
) -> Result<Client, BoxError> {
    let login = config.auth_layer().map_err(|why| format!("{why}; {USE_KUBECTL_PROXY}"))?;
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(login)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}
