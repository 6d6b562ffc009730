//! What differs between operating systems.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use ureq::tls::TlsConfig;

/// Linux has no TLS library that every distribution shares, so one is built in.
#[cfg(target_os = "linux")]
pub fn tls() -> TlsConfig {
    TlsConfig::default()
}

#[cfg(not(target_os = "linux"))]
pub fn tls() -> TlsConfig {
    TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls).build()
}
