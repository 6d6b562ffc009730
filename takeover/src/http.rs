//! What webhooks and forges share of HTTP.

use std::time::Duration;

use jiff::fmt::rfc2822;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

/// It follows no redirect, and takes no status for an error.
pub fn agent(patience: Duration) -> ureq::Agent {
    let config = ureq::Agent::config_builder().timeout_global(Some(patience)).max_redirects(0);
    config.tls_config(tls()).http_status_as_error(false).build().into()
}

/// From seconds or a date. It is a second at least, so that the waits add up.
pub fn retry_after(header: &str) -> Option<Duration> {
    let until_date =
        || Some(jiff::Timestamp::now().duration_until(rfc2822::parse(header).ok()?.timestamp()).as_secs_f64());
    Duration::try_from_secs_f64(header.trim().parse().ok().or_else(until_date)?.max(1.0)).ok()
}

/// Linux has no TLS library that every distribution shares, so one is built in, with the usual authorities.
#[cfg(target_os = "linux")]
fn tls() -> TlsConfig {
    let systems = rustls_native_certs::load_native_certs().certs;
    let all = systems.iter().chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    let roots = RootCerts::from(all.map(|it| ureq::tls::Certificate::from_der(it).to_owned()));
    TlsConfig::builder().provider(TlsProvider::Rustls).root_certs(roots).build()
}

#[cfg(not(target_os = "linux"))]
fn tls() -> TlsConfig {
    TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_may_be_given_in_seconds_or_as_a_date() {
        let in_a_minute = jiff::Timestamp::now() + Duration::from_secs(60);
        let date = rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&in_a_minute).unwrap();
        assert!((50..=60).contains(&retry_after(&date).unwrap().as_secs()));
        let waits = ["6", "2.5", "0", "soon"].map(|header| retry_after(header).map(|wait| wait.as_millis()));
        assert_eq!(waits, [Some(6000), Some(2500), Some(1000), None]);
    }
}
