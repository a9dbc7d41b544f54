//! Finds the cluster: the kubeconfig if there is one, else the Pod's service account.

mod client;
mod kubeconfig;
mod proxy;
mod tls;

use std::{env, path::PathBuf, rc::Rc};

use kube::Config;
use tower::BoxError;

use super::{Budget, Cluster};
use crate::{config::Settings, output::text};

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error("no cluster: {0}")]
    NoCluster(String),
    /// The value stays out of the message, since it may hold a password.
    #[error("{0} is not a URL: {1}")]
    BadProxy(&'static str, http::uri::InvalidUri),
}

/// Where the cluster is, and the credentials for it.
pub struct Connection {
    config: Config,
    /// There is no kubeconfig, so it uses the Pod's service account.
    pub is_in_pod: bool,
}

impl Connection {
    pub fn find() -> Result<Self, ConnectionError> {
        let found = read_kubeconfig().map_err(no_cluster)?;
        let is_in_pod = found.is_none();
        let mut config = found.map_or_else(Config::incluster, Ok).map_err(|_| {
            no_cluster(
                "this is no Pod with a service account, and there is no kubeconfig \
             (in KUBECONFIG or at ~/.kube/config)",
            )
        })?;
        if config.proxy_url.is_none() {
            config.proxy_url = proxy::for_server(&config.cluster_url, |name| env::var(name).ok())?;
        }
        Ok(Self { config, is_in_pod })
    }

    /// The Pod's namespace, or the kubeconfig context's.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Makes `namespace` the run's own, in place of the context's.
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.config.default_namespace = namespace.to_owned();
        self
    }

    pub async fn open(
        self,
        settings: &Settings,
        budget: Rc<Budget>,
    ) -> Result<Cluster, ConnectionError> {
        // This runs the kubeconfig's credential plugin, which may block forever.
        let building = tokio::task::spawn_blocking(|| client::build(self.config));
        let built = tokio::time::timeout_at(budget.deadline(), building).await;
        let built = built.map_err(|_| no_cluster("the credential plugin did not answer"))?;
        let client = built.map_err(no_cluster)?.map_err(no_cluster)?;
        Ok(Cluster::new(client, settings, budget))
    }
}

fn read_kubeconfig() -> Result<Option<Config>, BoxError> {
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<PathBuf> = env::split_paths(&list).collect();
    paths.retain(|path| !path.as_os_str().is_empty());
    let is_named = !paths.is_empty();
    if !is_named {
        paths.extend(env::home_dir().map(|home| home.join(".kube/config")));
    }
    match kubeconfig::read(&paths)? {
        Some(found) => kubeconfig::current_context(found).map(Some),
        // A misspelt path must not send the run to the Pod's cluster instead.
        None if is_named => Err(format!("KUBECONFIG={}: no such file", list.display()).into()),
        None => Ok(None),
    }
}

fn no_cluster(error: impl Into<BoxError>) -> ConnectionError {
    ConnectionError::NoCluster(text::with_causes(&*error.into()))
}
