//! A request that got no reply: whether waiting can help, and what to say if it cannot.

use std::{error::Error as StdError, io};

use rustls::{AlertDescription, CertificateError};

use super::{Cause, Error};
use crate::output::text;

pub const USE_KUBECTL_PROXY: &str =
    "if kubectl works, run `kubectl proxy` and use a kubeconfig with its address as the server";

impl Error {
    pub(super) fn from_transport(request: &str, error: &kube::Error) -> Self {
        let (tls, mut message) = (tls_error(error), text::with_causes(error));
        let explanation = tls.and_then(unsupported);
        if tls.is_some() {
            message.extend(explanation.map(|why| format!(": {why}")));
            message += &format!("; {USE_KUBECTL_PROXY}");
        }
        // Waiting fixes neither credentials nor a certificate.
        let is_permanent = explanation.is_some()
            || matches!(error, kube::Error::Auth(_))
            || matches!(tls, Some(rustls::Error::InvalidCertificate(_)));
        Self::new(request, if is_permanent { Cause::Refused } else { Cause::Transient }, message)
    }
}

/// Explains a refusal by the TLS library of something that kubectl may accept.
pub fn unsupported(error: &rustls::Error) -> Option<&'static str> {
    const NO_ALGORITHM: &str =
        "the server needs a key type, cipher or TLS version that is not supported, such as P-521";
    match error {
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => {
            Some(match other.0.downcast_ref() {
                Some(webpki::Error::CaUsedAsEndEntity) => {
                    "the server's certificate is that of a CA, which is not supported"
                }
                Some(webpki::Error::UnsupportedCertVersion) => "X.509 v1 is not supported here",
                _ => "the certificate has a form that is not supported",
            })
        }
        rustls::Error::InvalidCertificate(
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        )
        | rustls::Error::PeerIncompatible(_)
        | rustls::Error::AlertReceived(
            AlertDescription::HandshakeFailure | AlertDescription::ProtocolVersion,
        ) => Some(NO_ALGORITHM),
        rustls::Error::InvalidCertificate(CertificateError::BadSignature) => {
            Some("another CA signed the certificate, or an RSA key has fewer than 2048 bits")
        }
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => Some(
            "certificate-authority must be the CA that signed the server's certificate, \
             not that certificate itself",
        ),
        _ => None,
    }
}

fn tls_error<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a rustls::Error> {
    // An io::Error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref).map(|inner| inner as _);
    error.downcast_ref().or_else(|| tls_error(wrapped.or(error.source())?))
}
