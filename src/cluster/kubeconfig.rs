//! From a kubeconfig's current context to a client's configuration.

use base64::prelude::*;
use kube::{
    Config,
    config::{Kubeconfig, KubeconfigError},
};
use tower::BoxError;

/// kube's own conversion reads the proxy variables by other rules than kubectl, and fails on
/// values that kubectl takes.
pub fn current_context(kubeconfig: Kubeconfig) -> Result<Config, BoxError> {
    let Kubeconfig { current_context, contexts, clusters, auth_infos, .. } = kubeconfig;
    let name = current_context.ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = contexts.into_iter().find(|one| one.name == name).and_then(|one| one.context);
    let context = context.ok_or(KubeconfigError::LoadContext(name))?;
    let cluster = clusters.into_iter().find(|one| one.name == context.cluster);
    let cluster = cluster.and_then(|one| one.cluster);
    let cluster = cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let user = auth_infos.into_iter().find(|one| Some(&one.name) == context.user.as_ref());

    let server = cluster.server.as_ref().ok_or(KubeconfigError::MissingClusterUrl)?;
    let mut config = Config::new(server.parse().map_err(KubeconfigError::ParseClusterUrl)?);
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.auth_info = user.and_then(|one| one.auth_info).unwrap_or_default();
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into()?);
    }
    let (data, file) = (&cluster.certificate_authority_data, &cluster.certificate_authority);
    let authority = pem_blocks("certificate-authority", data.as_deref(), file.as_deref())?;
    config.root_cert = authority.map(certificates);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    let proxy = cluster.proxy_url.filter(|url| !url.is_empty()).map(|url| url.parse());
    config.proxy_url = proxy.transpose().map_err(KubeconfigError::ParseProxyUrl)?;
    Ok(config)
}

/// What a kubeconfig gives as `<key>-data`, or else in the file `<key>`.
pub fn pem_blocks(
    key: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<pem::Pem>>, String> {
    let text = match (data, file) {
        (Some(data), _) => {
            BASE64_STANDARD.decode(data).map_err(|why| format!("{key}-data is not base64: {why}"))?
        }
        (_, Some(file)) => std::fs::read(file).map_err(|why| format!("{key} {file}: {why}"))?,
        _ => return Ok(None),
    };
    pem::parse_many(text).map(Some).map_err(|why| format!("{key} is not PEM: {why}"))
}

pub fn certificates(blocks: Vec<pem::Pem>) -> Vec<Vec<u8>> {
    let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
    certificates.map(pem::Pem::into_contents).collect()
}
