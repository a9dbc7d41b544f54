//! The TLS configuration: kube's checks of the server, with our own loading of the client's
//! certificate, because kube refuses X.509 v1.

use std::sync::Arc;

use kube::{
    Config,
    client::{ConfigExt, RustlsTlsError},
    config::AuthInfo,
};
use rustls::{
    ClientConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;
use tower::BoxError;

use super::{
    kubeconfig::{certificates, pem_blocks},
    transport::{USE_KUBECTL_PROXY, unsupported},
};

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
        && let Some(identity) = identity(&config.auth_info, tls.crypto_provider())?
    {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

fn identity(user: &AuthInfo, crypto: &CryptoProvider) -> Result<Option<CertifiedKey>, BoxError> {
    let (data, file) = (&user.client_certificate_data, &user.client_certificate);
    let chain = pem_blocks("client-certificate", data.as_deref(), file.as_deref())?;
    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = pem_blocks("client-key", data, user.client_key.as_deref())?;
    let (chain, key) = match (chain, key) {
        (Some(chain), Some(key)) => (certificates(chain), pem::encode_many(&key)),
        (None, _) => return Ok(None),
        (_, None) => return Err("there is a client-certificate, but no client-key".into()),
    };
    let chain: Vec<_> = chain.into_iter().map(CertificateDer::from).collect();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| "client-key holds no private key, or an encrypted one")?;
    let key = crypto.key_provider.load_private_key(key).map_err(|_| {
        format!(
            "client-key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519; \
             {USE_KUBECTL_PROXY}"
        )
    })?;
    // This is the check that rustls makes, but with the one parser that also reads v1. It gives
    // the public key without its outer header. Whether to trust the certificate is up to the server.
    let leaf = chain.first().ok_or("client-certificate holds no certificate")?;
    let certified = webpki::anchor_from_trusted_cert(leaf)
        .map_err(|why| format!("client-certificate cannot be read: {why}; {USE_KUBECTL_PROXY}"))?;
    if !key.public_key().is_some_and(|own| own.ends_with(&certified.subject_public_key_info)) {
        return Err("client-key is not the key of client-certificate".into());
    }
    Ok(Some(CertifiedKey::new(chain, key)))
}
