//! TLS: by the system's own library, or by rustls on Linux, which has none that is sure to be installed.

use std::io;
use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
use tokio_native_tls::{TlsConnector, native_tls};
#[cfg(target_os = "linux")]
use tokio_rustls::{TlsConnector, rustls};

use super::Wire;

pub(super) struct Tls(TlsConnector);

#[cfg(target_os = "linux")]
impl Tls {
    /// The usual authorities, the system's, and those in these files.
    pub(super) fn trusting(files: &[PathBuf]) -> io::Result<Self> {
        let mut roots = rustls::RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
        let owners = files.iter().map(|file| rustls_native_certs::load_certs_from_paths(Some(file), None));
        roots.add_parsable_certificates(
            owners.chain([rustls_native_certs::load_native_certs()]).flat_map(|it| it.certs),
        );
        let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        Ok(Self(std::sync::Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()))
    }

    pub(super) async fn wrap(&self, host: &str, wire: Wire) -> io::Result<Wire> {
        let name = rustls::pki_types::ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(self.0.connect(name, wire).await?))
    }
}

#[cfg(not(target_os = "linux"))]
impl Tls {
    /// The system's authorities, and those in these files.
    pub(super) fn trusting(files: &[PathBuf]) -> io::Result<Self> {
        let mut builder = native_tls::TlsConnector::builder();
        let owners = files.iter().flat_map(std::fs::read).flat_map(|pem| native_tls::Certificate::stack_from_pem(&pem));
        for authority in owners.flatten() {
            builder.add_root_certificate(authority);
        }
        Ok(Self(builder.build().map_err(io::Error::other)?.into()))
    }

    pub(super) async fn wrap(&self, host: &str, wire: Wire) -> io::Result<Wire> {
        Ok(Box::new(self.0.connect(host, wire).await.map_err(io::Error::other)?))
    }
}
