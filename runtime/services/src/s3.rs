use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;

use crate::daemon::{Daemon, Port};

/// SeaweedFS is four servers in one process, each with a port for HTTP and one for gRPC.
const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];
const FILER: usize = 2;
const GATEWAY: usize = 3;

/// An S3 server with one empty bucket. It checks signatures, and wants the bucket in the path.
pub struct S3 {
    daemon: Daemon,
    ports: [(Port, Port); 4],
}

impl S3 {
    pub const BUCKET: &str = "axiom";
    pub const REGION: &str = "us-east-1";
    pub const ACCESS_KEY_ID: &str = "test-key";
    pub const SECRET_ACCESS_KEY: &str = "test-secret";

    pub fn start() -> Self {
        let daemon = Daemon::new("s3", Signal::KILL);
        let keys = format!(
            r#"{{"accessKey": "{}", "secretKey": "{}"}}"#,
            Self::ACCESS_KEY_ID,
            Self::SECRET_ACCESS_KEY
        );
        let identity =
            format!(r#"{{"name": "test", "credentials": [{keys}], "actions": ["Admin"]}}"#);
        daemon.write("s3.json", format!(r#"{{"identities": [{identity}]}}"#));
        let mut server = Self { daemon, ports: PARTS.map(|_| (Port::reserve(), Port::reserve())) };
        server.restart();
        let made = status(&server.ports[FILER].0, &format!("POST /buckets/{}/", Self::BUCKET));
        assert_eq!(made, Some(201), "cannot make the bucket:\n{}", server.log());
        server
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[GATEWAY].0.number)
    }

    pub(crate) fn log(&self) -> String {
        self.daemon.log()
    }

    pub fn stop(&mut self) {
        self.daemon.end(Signal::KILL);
    }

    /// Stops it if it runs, and starts it.
    pub fn restart(&mut self) {
        self.stop();
        let options = "-logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
            -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 \
            -volume.max=64 -volume.minFreeSpace=0 -filer.localSocket=filer.sock -s3 \
            -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0";
        let mut command = Command::new("weed");
        // SeaweedFS would take settings and credentials from the environment and the home folder.
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.daemon.folder());
        command.args(options.split(' '));
        for (part, (http, grpc)) in PARTS.iter().zip(&self.ports) {
            command.args([
                format!("-{part}.port={}", http.number),
                format!("-{part}.port.grpc={}", grpc.number),
            ]);
        }
        let is_ready = || self.ports.iter().all(|(http, _)| status(http, "GET /healthz").is_some());
        self.daemon.spawn(&mut command, is_ready);
    }
}

fn status(port: &Port, request: &str) -> Option<u16> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port.number)).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
    stream.write_all(format!("{request} HTTP/1.0\r\nContent-Length: 0\r\n\r\n").as_bytes()).ok()?;
    let mut start = [0; "HTTP/1.0 200".len()];
    stream.read_exact(&mut start).ok()?;
    str::from_utf8(&start).ok()?.split(' ').nth(1)?.parse().ok()
}
