//! Servers of the owner's on loopback, which note what they are asked for.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Answers `/bytes/N` with that many, and any other request with `served`. As a proxy, it so stands in for every host.
pub struct Site {
    /// Where it listens.
    pub port: u16,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// One whose tunnels lead back to itself.
    pub fn start() -> Self {
        Self::tunnelling(None)
    }

    /// One whose tunnels lead to this local port, whatever host is asked for.
    pub fn tunnelling(to: Option<u16>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let (asked, to) = (site.asked.clone(), to.unwrap_or(site.port));
        std::thread::spawn(move || {
            for (client, asked) in listener.incoming().flatten().zip(std::iter::repeat(asked)) {
                std::thread::spawn(move || answer(&client, &asked, to));
            }
        });
        site
    }

    /// Its address.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The request line and the headers of each request so far.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

fn answer(mut client: &TcpStream, asked: &Mutex<Vec<String>>, tunnels_to: u16) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    asked.lock().unwrap().push(head.join("\n"));
    let line = head.first().map_or("", String::as_str);
    if let Some(count) = line.strip_prefix("GET /bytes/").and_then(|rest| rest.split(' ').next()?.parse().ok()) {
        write!(client, "HTTP/1.1 200 OK\r\ncontent-length: {count}\r\n\r\n")?;
        return io::copy(&mut io::repeat(b'x').take(count), &mut client).map(drop);
    } else if !line.starts_with("CONNECT") {
        return client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\nconnection: close\r\n\r\nserved\n");
    }
    let server = TcpStream::connect(("127.0.0.1", tunnels_to))?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let pipe =
        |mut from: &TcpStream, mut to: &TcpStream| io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write));
    std::thread::scope(|scope| {
        scope.spawn(|| pipe(client, &server));
        pipe(&server, client)
    })
}
