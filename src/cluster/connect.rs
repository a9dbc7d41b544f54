//! Finds the cluster: the kubeconfig if there is one, else the Pod's service account.

use std::rc::Rc;

use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioExecutor};
use kube::{
    Client, Config,
    client::ConfigExt,
    config::{Kubeconfig, KubeconfigError},
};

use super::{Cluster, kubeconfig, proxy};
use crate::{budget::Budget, config::Settings, text};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster: {0}")]
    NoCluster(String),
    /// A variable of the environment has a bad value.
    #[error("{0}")]
    Invalid(String),
}

/// Where the cluster is, and the credentials for it.
pub struct Connection(Config);

impl Connection {
    pub fn find() -> Result<Self, ConnectError> {
        let mut config = match Kubeconfig::read() {
            Ok(found) => kubeconfig::current_context(found).map_err(|error| no_cluster(&*error))?,
            Err(absent) if is_absent(&absent) => Config::incluster().map_err(|_| {
                ConnectError::NoCluster(format!(
                    "this is no Pod with a service account, and there is no kubeconfig ({absent})"
                ))
            })?,
            // A broken kubeconfig must not send the run to the Pod's cluster instead.
            Err(error) => return Err(no_cluster(&error)),
        };
        if config.proxy_url.is_none() {
            config.proxy_url =
                proxy::for_server(&config.cluster_url, |name| std::env::var(name).ok())
                    .map_err(ConnectError::Invalid)?;
        }
        // Retries and their deadlines are the run's own.
        config.default_retry = false;
        Ok(Self(config))
    }

    pub async fn open(
        self,
        settings: &Settings,
        budget: Rc<Budget>,
    ) -> Result<Cluster, ConnectError> {
        // This runs the kubeconfig's credential plugin, which may block for good.
        let building = tokio::task::spawn_blocking(|| client(self.0));
        let built = tokio::time::timeout_at(budget.deadline(), building).await;
        let built = built.map_err(|_| {
            ConnectError::NoCluster("the credential plugin did not answer".to_owned())
        })?;
        let client =
            built.map_err(|error| no_cluster(&error))?.map_err(|error| no_cluster(&error))?;
        Ok(Cluster::new(client, settings, budget))
    }
}

/// kube's own client leaves Nagle's algorithm on, which stalls a connection's first request for
/// 40 ms. It is still used behind a proxy, for its tunnels.
fn client(config: Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let tls = config.rustls_https_connector_with_connector(tcp)?;
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(tls));
    Ok(Client::new(service, config.default_namespace))
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::FindPath => true,
        KubeconfigError::ReadConfig(cause, _) => {
            cause.kind() == std::io::ErrorKind::NotFound
                && std::env::var_os("KUBECONFIG").is_none_or(|paths| paths.is_empty())
        }
        _ => false,
    }
}

fn no_cluster(error: &dyn std::error::Error) -> ConnectError {
    ConnectError::NoCluster(text::with_causes(error))
}
