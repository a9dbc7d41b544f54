//! From the kubeconfig files to a client's configuration, by kubectl's rules.

use std::{io::ErrorKind, path::PathBuf};

use base64::prelude::*;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError},
};
use secrecy::{ExposeSecret, SecretString};
use tower::BoxError;

use super::transport::USE_KUBECTL_PROXY;

/// Merges the files that exist. `None` if none does.
pub fn read(paths: &[PathBuf]) -> Result<Option<Kubeconfig>, BoxError> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let mut next = match Kubeconfig::read_from(path) {
            Err(KubeconfigError::ReadConfig(why, _)) if why.kind() == ErrorKind::NotFound => {
                continue;
            }
            // The snippet would put the lines around the mistake, tokens and all, in the log.
            Err(KubeconfigError::Parse(why)) => {
                let (path, why) = (path.display(), why.without_snippet());
                return Err(format!("{path}: {why}; {USE_KUBECTL_PROXY}").into());
            }
            read => read?,
        };
        // kubectl writes `current-context: ""`, which must not hide that of a later file.
        unset_if_empty([&mut next.current_context, &mut next.kind, &mut next.api_version]);
        merged = Some(merged.unwrap_or_default().merge(next)?);
    }
    Ok(merged)
}

/// kube's own conversion reads the proxy variables by other rules than kubectl, and fails on
/// values that kubectl takes.
pub fn current_context(kubeconfig: Kubeconfig) -> Result<Config, BoxError> {
    let Kubeconfig { current_context, contexts, clusters, auth_infos, .. } = kubeconfig;
    let name = current_context.ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = contexts.into_iter().find(|one| one.name == name).and_then(|one| one.context);
    let mut context = context.ok_or(KubeconfigError::LoadContext(name))?;
    let cluster = clusters.into_iter().find(|one| one.name == context.cluster);
    let cluster = cluster.and_then(|one| one.cluster);
    let mut cluster = cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let user = auth_infos.into_iter().find(|one| Some(&one.name) == context.user.as_ref());
    let mut user = user.and_then(|one| one.auth_info).unwrap_or_default();
    unset_if_empty([&mut context.namespace]);
    tidy(&mut cluster, &mut user);
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into()?);
    }

    let server = cluster.server.ok_or(KubeconfigError::MissingClusterUrl)?;
    let mut config = Config::new(server.parse().map_err(KubeconfigError::ParseClusterUrl)?);
    if !matches!(config.cluster_url.scheme_str(), Some("https" | "http")) {
        return Err("the kubeconfig's server must start with https:// or http://".into());
    }
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.auth_info = user;
    let (data, file) = (cluster.certificate_authority_data, cluster.certificate_authority);
    let authority = pem_blocks("certificate-authority", data.as_deref(), file.as_deref())?;
    config.root_cert = authority.map(certificates);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    let proxy = cluster.proxy_url.map(|url| url.parse());
    config.proxy_url = proxy.transpose().map_err(KubeconfigError::ParseProxyUrl)?;
    Ok(config)
}

/// To kubectl an empty value is an unset one, and base64 may be wrapped over several lines.
fn tidy(cluster: &mut Cluster, user: &mut AuthInfo) {
    let unwrapped = |data: &str| data.replace(['\r', '\n'], "");
    for data in [&mut cluster.certificate_authority_data, &mut user.client_certificate_data] {
        *data = data.as_deref().map(unwrapped);
    }
    let tidy_secret = |secret: &mut Option<SecretString>| {
        let text = secret.take().map(|secret| unwrapped(secret.expose_secret().trim()));
        *secret = text.filter(|text| !text.is_empty()).map(SecretString::from);
    };
    [&mut user.token, &mut user.client_key_data].into_iter().for_each(tidy_secret);
    unset_if_empty([
        &mut cluster.certificate_authority_data,
        &mut cluster.proxy_url,
        &mut cluster.tls_server_name,
        &mut user.client_certificate_data,
        &mut user.impersonate,
        &mut user.impersonate_uid,
        &mut user.username,
    ]);
    for path in [
        &mut cluster.certificate_authority,
        &mut user.client_certificate,
        &mut user.client_key,
        &mut user.token_file,
    ] {
        // kube has joined the path to the kubeconfig's folder, so an empty one now ends in a slash.
        path.take_if(|path| path.is_empty() || path.ends_with('/'));
    }
}

fn unset_if_empty<'a>(values: impl IntoIterator<Item = &'a mut Option<String>>) {
    for value in values {
        value.take_if(|text| text.is_empty());
    }
}

/// What a kubeconfig gives as `<key>-data`, or else in the file `<key>`.
pub fn pem_blocks(
    key: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<pem::Pem>>, String> {
    let text = match (data, file) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data)
            .map_err(|why| format!("{key}-data is not base64: {why}"))?,
        (_, Some(file)) => std::fs::read(file).map_err(|why| format!("{key} {file}: {why}"))?,
        _ => return Ok(None),
    };
    pem::parse_many(text).map(Some).map_err(|why| format!("{key} is not PEM: {why}"))
}

pub fn certificates(blocks: Vec<pem::Pem>) -> Vec<Vec<u8>> {
    let certificates = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE");
    certificates.map(pem::Pem::into_contents).collect()
}
