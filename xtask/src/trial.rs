//! Uses a binary as a newcomer would, in an empty folder outside the checkout.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

const GRAPH: &str = "app/app.axiom.json";

pub fn run(binary: &Path) -> Result<()> {
    let shell = Shell::new()?;
    let folder = shell.create_temp_dir()?;
    shell.change_dir(folder.path());
    let axiom = folder.path().join("axiom");
    shell.copy_file(binary, &axiom)?;

    expect("Wrote ", cmd!(shell, "{axiom} init app").read()?)?;
    expect("no findings", cmd!(shell, "{axiom} check app").read()?)?;
    cmd!(shell, "{axiom} apply {GRAPH} app/add-notes.axiom-tx.json").read()?;
    expect("field_task_notes", shell.read_file(GRAPH)?)?;
    expect("1 passed, 0 failed", cmd!(shell, "{axiom} test app").read()?)?;

    let member = json!({"field_user_id": "user-1", "field_user_role": "member"});
    shell.write_file("principals.json", json!({"member": member}).to_string())?;
    let server = Server::start(&shell, &axiom)?;
    let arguments = json!({"param_add_title": "Try it"});
    let add = json!({"kind": "invoke", "actionId": "action_add_task", "arguments": arguments});
    expect(r#""ok":true"#, server.post(&shell, add)?)?;
    server.stop(&shell)?;
    // A second server shows that the task was stored.
    let server = Server::start(&shell, &axiom)?;
    expect("Try it", server.post(&shell, json!({"kind": "query", "queryId": "query_tasks"}))?)?;
    server.stop(&shell)?;

    let version = cmd!(shell, "{axiom} --version").read()?;
    eprintln!("{version} ran init, check, apply, test and serve.");
    Ok(())
}

fn expect(wanted: &str, output: String) -> Result<()> {
    ensure!(output.contains(wanted), "the trial expected `{wanted}` in:\n{output}");
    Ok(())
}

struct Server {
    process: Child,
    url: String,
}

impl Server {
    fn start(shell: &Shell, axiom: &Path) -> Result<Self> {
        let serve = cmd!(shell, "{axiom} serve {GRAPH} --listen 127.0.0.1:0");
        let mut serve = Command::from(serve.args(["--principals", "principals.json"]));
        let process = serve.stdout(Stdio::piped()).spawn()?;
        let mut server = Self { process, url: String::new() };

        let mut line = String::new();
        let stdout = server.process.stdout.as_mut().context("the server's output is piped")?;
        BufReader::new(stdout).read_line(&mut line)?;
        let url = line.trim_end().strip_prefix("listening on ");
        server.url = url.context("the server did not start")?.to_owned();
        // curl tries again while the answer is 503.
        server.curl(shell, "/readyz", &["--fail", "--retry", "120", "--retry-delay", "1"])?;
        Ok(server)
    }

    fn post(&self, shell: &Shell, mut request: Value) -> Result<String> {
        request["protocol"] = "axiom.protocol.v1".into();
        request["credential"] = "member".into();
        let body = request.to_string();
        self.curl(shell, "/axiom", &["--header", "content-type: application/json", "--data", &body])
    }

    fn curl(&self, shell: &Shell, path: &str, options: &[&str]) -> Result<String> {
        let url = format!("{}{path}", self.url);
        let curl = cmd!(shell, "curl --silent --show-error --noproxy '*' --max-time 60");
        Ok(curl.args(options).arg(url).read()?)
    }

    /// With SIGTERM, as a supervisor would.
    fn stop(mut self, shell: &Shell) -> Result<()> {
        let script = format!("kill {}", self.process.id());
        cmd!(shell, "sh -c {script}").quiet().run()?;
        let status = self.process.wait()?;
        ensure!(status.success(), "the server ended with {status}");
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This fails only if it has ended already.
        _ = self.process.kill();
    }
}
