use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use rustix::process::Signal;

use crate::daemon::{Daemon, Port};

/// An MQTT broker that lets anyone in, queues without limit, and keeps its sessions across `stop`.
pub struct Mosquitto {
    daemon: Daemon,
    port: Port,
}

impl Mosquitto {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// Adds lines to `mosquitto.conf`.
    pub fn start_with(settings: &str) -> Self {
        let (daemon, port) = (Daemon::new("mosquitto", Signal::KILL), Port::reserve());
        // Started as root, the broker would become a user who cannot write the folder. Others
        // ignore `user`.
        let common = "user root\npersistence true\nmax_queued_messages 0\nallow_anonymous \
            true\nset_tcp_nodelay true";
        daemon.write(
            "mosquitto.conf",
            format!("{common}\nlistener {} 127.0.0.1\n{settings}\n", port.number),
        );
        let mut broker = Self { daemon, port };
        broker.restart();
        broker
    }

    /// The broker's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    pub fn log(&self) -> String {
        self.daemon.log()
    }

    pub fn stop(&mut self) {
        self.daemon.end(Signal::TERM);
    }

    /// Stops it if it runs, and starts it.
    pub fn restart(&mut self) {
        self.stop();
        let is_ready = || TcpStream::connect((Ipv4Addr::LOCALHOST, self.port.number)).is_ok();
        self.daemon.spawn(Command::new("mosquitto").args(["-c", "mosquitto.conf"]), is_ready);
    }
}
