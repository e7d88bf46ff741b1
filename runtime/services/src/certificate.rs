use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::daemon::run;

/// A server's certificate, which nobody trusts yet. The files are PEM.
pub struct Certificate(TempDir);

impl Certificate {
    /// `names` is a subject alternative name, such as `IP:127.0.0.1` or `DNS:localhost`.
    pub fn new(names: &str) -> Self {
        let this = Self::empty();
        this.request("-subj /CN=authority -keyout authority.key -out authority.pem");
        this.request(&format!(
            "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey \
             authority.key -addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
        ));
        this
    }

    /// A certificate that is its own authority, as `openssl req -x509` makes it.
    pub fn self_signed(common_name: &str, names: Option<&str>) -> Self {
        let this = Self::empty();
        let extension =
            names.map(|names| format!("-addext subjectAltName={names}")).unwrap_or_default();
        this.request(&format!(
            "-subj /O=axiom/CN={common_name} -keyout server.key -out server.pem {extension}"
        ));
        std::fs::copy(this.chain(), this.authority()).expect("a writable folder");
        this
    }

    /// A certificate as PostgreSQL's manual makes it. It has a common name alone, and is of X.509
    /// version 1 unless OpenSSL is 3.2 or later.
    pub fn of_version_1(common_name: &str) -> Self {
        let this = Self::empty();
        this.request("-subj /CN=authority -keyout authority.key -out authority.pem");
        this.openssl(&format!(
            "req -new -nodes -subj /CN={common_name} -keyout server.key -out server.csr"
        ));
        this.openssl(
            "x509 -req -days 2 -in server.csr -CA authority.pem -CAkey authority.key \
            -out server.pem",
        );
        this
    }

    fn empty() -> Self {
        Self(TempDir::with_prefix("axiom-certificate-").expect("a folder"))
    }

    fn request(&self, arguments: &str) {
        self.openssl(&format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 {arguments}"
        ));
    }

    fn openssl(&self, arguments: &str) {
        run(Command::new("openssl").current_dir(&self.0).args(arguments.split_whitespace()));
    }

    /// The certificate of the authority, which a client must trust.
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
