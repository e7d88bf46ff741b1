//! `axiom serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use axiom_host::{Admin, Setup};
use axiom_providers::{Context, SetupError};
use axiom_runtime::testbed::Principals;
use axiom_runtime::{KeyOrder, Program};
use axiom_schema::json;
use axiom_session::Compiled;
use axiom_session::locate::without_bom;
use axiom_session::store::read_text;

use super::terminal::print;
use super::{CommandError, Status, compile, data, deployment, progress};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    #[arg(value_parser = address)]
    listen: SocketAddr,
    /// Opens a second port, for metrics, subscriptions and dead letters. Beyond loopback it needs
    /// AXIOM_ADMIN_TOKEN
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    admin: Option<SocketAddr>,
    /// The folder of the SQLite file and of local blobs
    #[arg(long, value_name = "DIR", default_value = ".axiom-data")]
    data: PathBuf,
    /// Binds real providers; `axiom deployment` writes one. Without it, this is a development
    /// server
    #[arg(long, value_name = "FILE", conflicts_with = "principals")]
    deployment: Option<PathBuf>,
    /// For development: a JSON object from bearer token to principal, like a scenario's
    /// `principals`
    #[arg(long, value_name = "FILE")]
    principals: Option<PathBuf>,
    /// An HTML file to serve at /
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
    /// Serve in spite of a lint that says the application could not run or would leak
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<String>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses =
        text.to_socket_addrs().map_err(|error| format!("{error}; write it like 127.0.0.1:8080"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "this name has no address".into())
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let compiled = compile::for_server(&arguments.graph, &arguments.allow)?;
    let page = arguments.page.as_deref().map(text_of).transpose()?;
    let runtime = axiom_host::runtime().map_err(not_done)?;
    let context = Context::new(runtime.handle().clone(), arguments.data.clone());
    let token = context.variables.get(Admin::TOKEN_VARIABLE).map(String::as_str);
    let admin =
        arguments.admin.map(|address| Admin::bind(address, token)).transpose().map_err(not_done)?;
    let admin_line = admin
        .as_ref()
        .map(|admin| format!("admin on http://{}\n", admin.address()))
        .unwrap_or_default();
    let mut setup = match &arguments.deployment {
        Some(path) => {
            deployment::setup(path, &arguments.graph, &arguments.allow, &compiled, &context)?
        }
        None => development(arguments, &compiled, &context)?,
    };
    let Arguments { graph, data, deployment, allow, .. } = arguments;
    let subject = data::Subject { graph, data, deployment: deployment.as_deref(), allow };
    let adopted = data::adopt(&setup.adapters, &setup.program, subject)?;
    if adopted.has_foreign_effects {
        tracing::warn!(
            "the store holds unfinished effects that a deployment may have asked for, so they \
             wait for one"
        );
    }
    (setup.loaded, setup.settings.holds_earlier_effects) =
        (Some(adopted.stored), adopted.has_foreign_effects);
    (setup.http.page, setup.admin) = (page, admin);
    progress::end();
    // The server runs on even if this cannot be printed.
    let announce = |address| drop(print(&format!("listening on http://{address}\n{admin_line}")));
    let served = runtime.block_on(axiom_host::serve(setup, arguments.listen, announce));
    runtime.block_on(context.sources_closed());
    runtime.shutdown_timeout(Duration::from_secs(1));
    served.map(|()| Status::Success).map_err(not_done)
}

fn development(
    arguments: &Arguments,
    compiled: &Compiled,
    context: &Context,
) -> Result<Setup, CommandError> {
    if !arguments.listen.ip().is_loopback() {
        return Err(CommandError::not_done(format!(
            "a development server listens on loopback only. To listen on {}, run `axiom \
             deployment`, and serve with --deployment",
            arguments.listen
        )));
    }
    let program = compiled.admit(KeyOrder::Written)?;
    let principals =
        arguments.principals.as_deref().map(|path| principals(path, &program)).transpose()?;
    Setup::development(program, context, principals.unwrap_or_default()).map_err(not_done)
}

fn principals(path: &Path, program: &Program) -> Result<Principals, CommandError> {
    let wrong = |why: String| CommandError {
        status: Status::Wrong,
        message: format!(
            "{}: {why}; it should be like {{\"TOKEN\": {{\"field_user_id\": \"ann\"}}}}",
            path.display()
        ),
    };
    let principals: Principals =
        json::parse_exact(&text_of(path)?).map_err(|error| wrong(error.to_string()))?;
    // Messages name a principal by its number, since its token is a secret.
    for (number, principal) in
        (1..).zip(principals.values()).filter(|(_, principal)| !principal.is_null())
    {
        if principal.as_record().is_none() {
            return Err(wrong(format!("principal number {number} is not an object")));
        }
        // This is only a warning, since a scenario may hold such a principal on purpose.
        for error in program.principal_fit_errors(principal) {
            tracing::warn!("{}: in principal number {number}, {error}", path.display());
        }
    }
    Ok(principals)
}

fn text_of(path: &Path) -> Result<String, CommandError> {
    let text = read_text(path).map_err(|error| {
        CommandError::not_done(error.into_call_error("FILE_UNREADABLE", path.display()).message)
    })?;
    Ok(without_bom(&text).to_owned())
}

fn not_done(SetupError(message): SetupError) -> CommandError {
    CommandError::not_done(message)
}
