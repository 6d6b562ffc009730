//! Git's own daemon on loopback, so that machines can share repositories and no folder.

use std::net::TcpStream;

use crate::process::free_port;
use crate::{Running, World, until};

/// The server. Dropping it ends it.
pub struct GitServer {
    /// Its repositories are folders in this world's checkout, and its commands run there.
    pub world: World,
    port: u16,
    _daemon: Running,
}

impl GitServer {
    /// Starts one that lets anyone push, and logs each change of a ref.
    pub fn start() -> Self {
        let (world, port) = (World::new(&[]), free_port());
        world.sh("git config --global core.logAllRefUpdates always");
        let options = ["daemon", "--export-all", "--enable=receive-pack", "--listen=127.0.0.1", "--max-connections=0"];
        let daemon =
            Running::start(world.command("git").args(options).args(["--base-path=.", &format!("--port={port}")]));
        until("git's daemon starts", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { world, port, _daemon: daemon }
    }

    /// Makes an empty repository, and returns its address.
    pub fn empty(&self, name: &str) -> String {
        self.world.sh(&format!("git init -q --bare -b main {name}"));
        format!("git://127.0.0.1:{}/{name}", self.port)
    }

    /// Makes one with the `main` of a world's repository.
    pub fn publish(&self, name: &str, source: &World) -> String {
        let address = self.empty(name);
        source.sh(&format!("git push -q {address} main"));
        address
    }

    /// Runs git in one of them.
    #[track_caller]
    pub fn git(&self, name: &str, arguments: &str) -> String {
        self.world.sh(&format!("git -C {name} {arguments}"))
    }
}
