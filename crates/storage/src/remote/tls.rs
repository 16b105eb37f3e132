//! The TLS settings of the HTTP client. They name their provider of cryptography, so that the process's
//! default provider stays the application's to choose.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use super::request_error::RequestError;
use crate::notice;

/// What a server's certificate is checked against.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verify {
    System,
    Bundle(PathBuf),
    /// The file was named for other programs too, so it adds to the system's certificates.
    SystemAndBundle(PathBuf),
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
    let system = || rustls_platform_verifier::Verifier::new(provider.clone()).map_err(unusable);
    let unreadable =
        |path: &Path| format!("{} is no readable file of certificates", path.display());
    let verifier: Option<Arc<dyn ServerCertVerifier>> = match verify {
        None => None,
        Some(Verify::System) => Some(Arc::new(system()?)),
        Some(Verify::Bundle(path)) => {
            let bundle = Bundle::read(path, &provider);
            Some(Arc::new(bundle.ok_or_else(|| RequestError::Local(unreadable(path)))?))
        }
        Some(Verify::SystemAndBundle(path)) => match Bundle::read(path, &provider) {
            Some(bundle) => Some(Arc::new(Bundle { system: system().ok(), ..bundle })),
            None => {
                notice(format!("REQUESTS_CA_BUNDLE is ignored, since {}", unreadable(path)));
                Some(Arc::new(system()?))
            }
        },
        Some(Verify::Off) => {
            Some(Arc::new(AnyCertificate(provider.signature_verification_algorithms)))
        }
    };
    let builder = match verifier {
        Some(verifier) => builder.dangerous().with_custom_certificate_verifier(verifier),
        None => builder.with_root_certificates(RootCertStore::empty()),
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// Accepts a server whose certificate is in the user's file, or was issued by one in it.
#[derive(Debug)]
struct Bundle {
    certificates: Vec<CertificateDer<'static>>,
    as_issuers: Arc<WebPkiServerVerifier>,
    /// It is asked about the servers that the file does not vouch for.
    system: Option<rustls_platform_verifier::Verifier>,
}

impl Bundle {
    fn read(path: &Path, provider: &Arc<CryptoProvider>) -> Option<Self> {
        let certificates = CertificateDer::pem_file_iter(path).ok()?;
        let certificates: Vec<_> = certificates.collect::<Result<_, _>>().ok()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        Some(Self { certificates, as_issuers: builder.build().ok()?, system: None })
    }
}

/// Whether a certificate was refused only for who issued it, or for being able to issue others, as
/// those from `openssl req -x509` are. webpki has checked its dates before it gives either error.
fn is_about_issuing(error: &rustls::Error) -> bool {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verify = |verifier: &dyn ServerCertVerifier| {
            verifier.verify_server_cert(certificate, intermediates, server, ocsp_response, now)
        };
        let is_named = || self.certificates.iter().any(|named| named[..] == certificate[..]);
        match (verify(&*self.as_issuers), &self.system) {
            (Err(error), _) if is_about_issuing(&error) && is_named() => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, server)?;
                Ok(ServerCertVerified::assertion())
            }
            (Err(error), Some(system)) => verify(system).map_err(|_| error),
            (outcome, _) => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.as_issuers.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.as_issuers.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.as_issuers.supported_verify_schemes()
    }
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
