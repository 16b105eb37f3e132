//! The TLS settings of the HTTP client. They name their provider of cryptography, so that the process's
//! default provider stays the application's to choose.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::request_error::RequestError;

/// What a server's certificate is checked against.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verify {
    System,
    Bundle(PathBuf),
    Off,
}

/// The settings for one way to verify servers. With `None`, no server is trusted.
pub(super) fn client_config(verify: Option<&Verify>) -> Result<ClientConfig, RequestError> {
    let unusable = |error: rustls::Error| RequestError::Unusable(error.to_string());
    #[allow(deprecated, reason = "the other provider takes minutes to build, and may need CMake")]
    let own_provider = || Arc::new(rustls::crypto::ring::default_provider());
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(own_provider);
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
    let builder = match verify {
        None => builder.with_root_certificates(RootCertStore::empty()),
        Some(Verify::Bundle(path)) => {
            builder.with_root_certificates(read_bundle(path).ok_or_else(|| {
                let path = path.display();
                RequestError::Local(format!("{path} is no readable file of certificates"))
            })?)
        }
        Some(Verify::System) => {
            let verifier = rustls_platform_verifier::Verifier::new(provider).map_err(unusable)?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
        Some(Verify::Off) => {
            let verifier = AnyCertificate(provider.signature_verification_algorithms);
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

fn read_bundle(path: &Path) -> Option<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&std::fs::read(path).ok()?) {
        roots.add(certificate.ok()?).ok()?;
    }
    Some(roots).filter(|roots| !roots.is_empty())
}

/// Accepts every server, for a user who has turned verification off.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _server: &ServerName<'_>,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    // Checking a signature means parsing the certificate, which fails for the old ones that devices
    // sign for themselves.
    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
