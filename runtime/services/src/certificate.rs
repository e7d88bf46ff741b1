use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::daemon::run;

/// A server's certificate, signed by an authority that nobody trusts yet. The files are PEM.
pub struct Certificate(TempDir);

impl Certificate {
    /// `names` is a subject alternative name, such as `IP:127.0.0.1` or `DNS:localhost`.
    pub fn new(names: &str) -> Self {
        let folder = TempDir::with_prefix("axiom-certificate-").expect("a folder");
        let request = |arguments: String| {
            let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(' ');
            run(Command::new("openssl").current_dir(&folder).args(common).args(arguments.split(' ')));
        };
        request("-subj /CN=authority -keyout authority.key -out authority.pem".into());
        request(format!(
            "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
        ));
        Self(folder)
    }

    /// What a client must trust.
    pub fn authority(&self) -> PathBuf {
        self.0.path().join("authority.pem")
    }

    pub fn chain(&self) -> PathBuf {
        self.0.path().join("server.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.0.path().join("server.key")
    }
}
