//! The TLS configuration: kube's checks of the server, with our own loading of the client's
//! certificate, because kube refuses X.509 v1.

use std::sync::Arc;

use base64::prelude::*;
use kube::{
    Config,
    client::{ConfigExt, RustlsTlsError},
};
use rustls::{
    ClientConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use serde_json::{Value, json};
use tower::BoxError;

use crate::cluster::transport::{USE_KUBECTL_PROXY, unsupported};

pub fn configure(config: &Config) -> Result<ClientConfig, BoxError> {
    let mut rest = config.clone();
    let user = &mut rest.auth_info;
    (user.client_certificate, user.client_certificate_data) = (None, None);
    (user.client_key, user.client_key_data) = (None, None);
    // With no roots given, kube loads the system's, and fails if there are none.
    if config.accept_invalid_certs || config.cluster_url.scheme_str() == Some("http") {
        rest.root_cert.get_or_insert_default();
    }
    let mut tls = rest.rustls_client_config().map_err(|error| match &error {
        kube::Error::RustlsTls(RustlsTlsError::InvalidPrivateKey(why)) => {
            let why = unsupported(why).map_or_else(|| why.to_string(), str::to_owned);
            format!("the credential plugin's certificate: {why}; {USE_KUBECTL_PROXY}")
        }
        _ => format!("{error}; {USE_KUBECTL_PROXY}"),
    })?;
    // A certificate from a credential plugin comes first.
    if !tls.client_auth_cert_resolver.has_certs()
        && let Some(identity) = identity(&json!(config.auth_info), tls.crypto_provider())?
    {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

fn identity(user: &Value, crypto: &CryptoProvider) -> Result<Option<CertifiedKey>, BoxError> {
    let Some(chain) = read_pem(user, "client-certificate")? else { return Ok(None) };
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&chain).collect();
    let chain = chain.map_err(|why| format!("client-certificate is not PEM: {why}"))?;
    let key = read_pem(user, "client-key")?;
    let key = key.ok_or("there is a client-certificate, but no client-key")?;
    let key = PrivateKeyDer::from_pem_slice(&key)
        .map_err(|_| "client-key holds no private key, or an encrypted one")?;
    let key = crypto.key_provider.load_private_key(key).map_err(|_| {
        format!(
            "client-key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519; \
             {USE_KUBECTL_PROXY}"
        )
    })?;
    // rustls cannot compare a key with a v1 certificate. The parser for CAs can read one, and
    // returns its public key without the outer header. This does not make the certificate trusted.
    let leaf = chain.first().ok_or("client-certificate holds no certificate")?;
    let certified = webpki::anchor_from_trusted_cert(leaf)
        .map_err(|why| format!("client-certificate cannot be read: {why}; {USE_KUBECTL_PROXY}"))?;
    if !key.public_key().is_some_and(|own| own.ends_with(&certified.subject_public_key_info)) {
        return Err("client-key is not the key of client-certificate".into());
    }
    Ok(Some(CertifiedKey::new(chain, key)))
}

/// What a kubeconfig's user gives as `<key>-data`, or else in the file `<key>`.
fn read_pem(user: &Value, key: &str) -> Result<Option<Vec<u8>>, String> {
    if let Some(data) = user[format!("{key}-data")].as_str() {
        let decoded = BASE64_STANDARD.decode(data);
        return decoded.map(Some).map_err(|why| format!("{key}-data is not base64: {why}"));
    }
    let read = |file| std::fs::read(file).map_err(|why| format!("{key} {file}: {why}"));
    user[key].as_str().map(read).transpose()
}
