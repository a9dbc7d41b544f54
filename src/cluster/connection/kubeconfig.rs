//! From the kubeconfig files to a client's configuration, by kubectl's rules.

use std::{io::ErrorKind, path::PathBuf};

use kube::{
    Config,
    config::{AuthInfo, Kubeconfig, KubeconfigError, LoadDataError},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tower::BoxError;

use crate::cluster::transport::USE_KUBECTL_PROXY;

const PATH_KEYS: [&str; 4] =
    ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
/// Stands in for a missing `proxy-url`. Without one, kube reads the proxy variables itself, by
/// other rules than kubectl, and fails on values that kubectl takes.
const NO_PROXY_URL: &str = "/unset";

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
        for value in [&mut next.current_context, &mut next.kind, &mut next.api_version] {
            value.take_if(|text| text.is_empty());
        }
        merged = Some(merged.unwrap_or_default().merge(next)?);
    }
    Ok(merged)
}

pub fn current_context(mut kubeconfig: Kubeconfig) -> Result<Config, BoxError> {
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        *cluster = normalized(cluster)?;
        cluster.proxy_url.get_or_insert(NO_PROXY_URL.to_owned());
    }
    let mut config = Config::try_from(kubeconfig).map_err(|error| match error {
        KubeconfigError::LoadCertificateAuthority(LoadDataError::DecodeBase64(why)) => {
            format!("certificate-authority-data is not base64: {why}").into()
        }
        other => BoxError::from(other),
    })?;
    config.proxy_url.take_if(|url| *url == *NO_PROXY_URL);
    if let Some(cluster) = config.auth_info.exec.as_mut().and_then(|exec| exec.cluster.as_mut()) {
        cluster.proxy_url.take_if(|url| url == NO_PROXY_URL);
    }
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".to_owned();
    }
    // A round trip through JSON would lose what kube has added for the credential plugin.
    let exec = config.auth_info.exec.take();
    config.auth_info = AuthInfo { exec, ..normalized(&config.auth_info)? };
    match config.cluster_url.scheme_str() {
        Some("https") if config.accept_invalid_certs && config.root_cert.is_some() => {
            return Err("the kubeconfig has both a certificate-authority and \
                        insecure-skip-tls-verify; remove one of the two"
                .into());
        }
        Some("https") => read_token_file(&mut config.auth_info)?,
        Some("http") => drop_credentials(&mut config.auth_info),
        _ => return Err("the kubeconfig's server must start with https:// or http://".into()),
    }
    Ok(config)
}

/// kube would send the file's last line break too. As in kubectl, `token` counts only if the file cannot be read.
fn read_token_file(user: &mut AuthInfo) -> Result<(), BoxError> {
    let Some(path) = user.token_file.take() else { return Ok(()) };
    match std::fs::read_to_string(&path) {
        Ok(token) if token.trim().contains(char::is_control) => {
            Err(format!("token file {path}: expected one line of text").into())
        }
        Ok(token) => {
            user.token = Some(token.trim().into());
            Ok(())
        }
        Err(_) if user.token.is_some() => Ok(()),
        Err(why) => Err(format!("token file {path}: {why}").into()),
    }
}

/// Anyone on the network can read plain HTTP, so kubectl sends no credentials over it.
fn drop_credentials(user: &mut AuthInfo) {
    (user.token, user.token_file, user.password) = (None, None, None);
    (user.exec, user.auth_provider) = (None, None);
}

/// To kubectl an empty value is an unset one, and base64 may be wrapped over several lines.
fn normalized<T: Serialize + DeserializeOwned>(section: &T) -> serde_json::Result<T> {
    let mut keys: Map<_, _> = serde_json::from_value(serde_json::to_value(section)?)?;
    keys.retain(|key, value| {
        let Value::String(text) = value else { return true };
        if key == "token" || key.ends_with("-data") {
            *text = text.trim().replace(['\r', '\n'], "");
        }
        // kube has joined each path to the kubeconfig's folder, so an empty one ends in a slash.
        let is_empty = text.is_empty() || (PATH_KEYS.contains(&&**key) && text.ends_with('/'));
        !is_empty || key == "password"
    });
    serde_json::from_value(keys.into())
}
