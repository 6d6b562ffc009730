//! The server's limits, and the way to it.

use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto, server::WebPkiClientVerifier};

use crate::*;

#[test]
fn a_long_run_with_long_texts_stays_within_the_servers_limits() {
    let limits =
        ["limit.historyCount.suggestContinueAsNew=20", "limit.historyCount.error=70", "limit.blobSize.error=200000"];
    let mut rig = Rig::on(Temporal::start(&limits));
    rig.add_host(&[], |_| {});
    let script =
        format!("echo x >> notes.txt; sleep 1; if [ $(wc -l < notes.txt) = 20 ]; then {}; else {GO_ON}; fi", fixing());
    let address = rig.staffed("calc", 0.1, &script);
    let criteria: Vec<_> = (0..60).map(|number| format!("--criterion={number} {}", "holds ".repeat(300))).collect();
    let terms = ["--repo", &address, "--max-cycles", "20", "--batch-max-usd", "9", "--wait"];
    let terms: Vec<_> = terms.into_iter().chain(criteria.iter().map(String::as_str)).collect();
    let run = rig.submission(&terms).finish().expect(DONE).json();
    rig.assert_arrived_once("calc", &run);
    assert_eq!((run["cycles"].as_u64(), dollars(&run)), (Some(20), 2.0));
    assert!(run.to_string().len() < 66_000);
    assert!(rig.server.command(&["workflow", "list"]).stdout.matches("ContinuedAsNew").count() > 1);
}

/// Puts TLS before the server, for clients that show a certificate, and returns the address.
fn behind_tls(rig: &Rig) -> String {
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:temporal.test";
    rig.owner.sh(&format!(
        "{make} -subj /CN=ca -keyout ca.key -out ca.pem && {make} -subj /CN=own -keyout own.key -out own.pem {signed}"
    ));
    let (file, provider) = (|name| rig.owner.repo.join(name), Arc::new(crypto::aws_lc_rs::default_provider()));
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(file("ca.pem")).unwrap()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let (chain, key) =
        (CertificateDer::from_pem_file(file("own.pem")).unwrap(), PrivateKeyDer::from_pem_file(file("own.key")));
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let mut config = builder.with_client_cert_verifier(clients).with_single_cert(vec![chain], key.unwrap()).unwrap();
    config.alpn_protocols = vec![b"h2".into()];
    let (door, server) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), rig.server.address.clone());
    let (address, acceptor) = (door.local_addr().unwrap().to_string(), TlsAcceptor::from(Arc::new(config)));
    door.set_nonblocking(true).unwrap();
    let serve = async move {
        let door = tokio::net::TcpListener::from_std(door).unwrap();
        while let Ok((client, _)) = door.accept().await {
            let (client, server) = (acceptor.accept(client), tokio::net::TcpStream::connect(server.clone()));
            tokio::spawn(async { tokio::io::copy_bidirectional(&mut client.await?, &mut server.await?).await });
        }
    };
    std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve));
    address
}

#[test]
fn tls_and_keys_are_set_as_for_temporals_own_tools() {
    let rig = Rig::new();
    let address = behind_tls(&rig);
    let status = |variables: &[(&str, &str)]| {
        Running::start(rig.owner.command(PROGRAM).arg("status").envs(variables.to_vec())).finish()
    };
    let server = [
        ("TEMPORAL_ADDRESS", &*address),
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "ca.pem"),
        ("TEMPORAL_TLS_SERVER_NAME", "temporal.test"),
    ];
    let client = [("TEMPORAL_TLS_CLIENT_CERT_PATH", "own.pem"), ("TEMPORAL_TLS_CLIENT_KEY_PATH", "own.key")];
    status(&[&server[..], &client].concat()).expect(DONE).saying("No run is open");
    status(&server).expect(FAILED).saying("cannot be reached");

    // A key turns TLS on, so it is never sent in the clear by mistake.
    let key = [("TEMPORAL_ADDRESS", &*rig.server.address), ("TEMPORAL_API_KEY", "made-up-temporal-key")];
    assert!(!status(&key).expect(FAILED).stderr.contains("made-up-temporal-key"));
    let profile = format!("[profile.default]\naddress = '{}'\nnamespace = 'elsewhere'\n", rig.server.address);
    rig.owner.write(rig.owner.home.join(".config/temporalio/temporal.toml"), &profile);
    status(&[]).expect(FAILED).saying("elsewhere");
}
