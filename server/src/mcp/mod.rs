//! The Model Context Protocol: the table of methods as a few tools, and the reference as resources.

mod arguments;
mod calls;
mod catalog;
mod pages;
mod reference;
mod refusal;
mod scenarios;
mod shapes;
mod tools;
mod transport;

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData, Implementation,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource, ResourceContents, ResourceTemplate,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer, ServerInitializeError};
use rmcp::{ServerHandler, ServiceExt};

use crate::failure::Failure;
use crate::methods::Table;
use crate::rpc::output::Output;
use crate::session::Session;
use calls::Answer;
use catalog::Catalog;
use pages::Shelf;
use tools::Tool;

const INSTRUCTIONS: &str = "An Axiom application is one typed JSON graph, NAME.axiom.json. Use these tools on it \
    instead of reading or editing the file: they validate each change and keep answers small. Start with `open_graph` \
    and the query `getOverview`. Before writing nodes, read the `reference` topics `tutorial` and `compact`.";

const REFERENCE_URI: &str = "axiom://reference/";
const MARKDOWN: &str = "text/markdown";

struct Server {
    table: Table,
    catalog: Catalog,
    session: Mutex<Session>,
    shelf: Mutex<Shelf>,
    is_read_only: bool,
}

/// Serves until the input ends and every request has its answer.
pub(crate) fn serve_stdio(session: Session, is_read_only: bool) -> io::Result<()> {
    let (table, catalog) = (Table::new(), Catalog::new());
    let server = Server { table, catalog, session: session.into(), shelf: Mutex::default(), is_read_only };
    let output = Output::stdout()?;
    let lines = transport::Lines::from_stdin(Arc::clone(&output))?;
    // On this thread alone: it has the stack for deep JSON, and calls take effect in the order they arrive.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        match server.serve(lines).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    });
    output.finish();
    served
}

impl Server {
    fn tools(&self) -> impl Iterator<Item = Tool> {
        Tool::ALL.into_iter().filter(|tool| !(self.is_read_only && tool.writes()))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_resources().enable_tools().build())
            .with_server_info(Implementation::new("axiom", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools().map(|tool| tool.listing(&self.catalog)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let called = AssertUnwindSafe(self.call(&request.name, request.arguments.unwrap_or_default())).catch_unwind();
        let answer = called.await.unwrap_or_else(|panic| Err(Failure::panicked(&*panic)));
        let fitted = |json: String| vec![ContentBlock::text(self.shelf.lock().first_page(&json))];
        let result = match answer {
            Ok(Answer::Text(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Ok(Answer::Json(json)) => CallToolResult::success(fitted(json)),
            Ok(Answer::Setback(json)) => CallToolResult::error(fitted(json)),
            Err(failure) => CallToolResult::error(fitted(refusal::explained(failure, &request.name))),
        };
        Ok(result.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resources = reference::TOPICS.iter().map(|topic| {
            let resource = Resource::new(format!("{REFERENCE_URI}{}", topic.name), topic.name);
            resource.with_description(topic.about).with_mime_type(MARKDOWN)
        });
        Ok(ListResourcesResult::with_all_items(resources.collect()))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let template = ResourceTemplate::new(format!("{REFERENCE_URI}{{+topic}}"), "reference")
            .with_description("A method, query, operation, kind of node, type or finding code.")
            .with_mime_type(MARKDOWN);
        Ok(ListResourceTemplatesResult::with_all_items(vec![template]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let topic = request.uri.strip_prefix(REFERENCE_URI).unwrap_or(&request.uri);
        let page = reference::page(topic, &self.catalog)
            .map_err(|failure| ErrorData::resource_not_found(failure.message, None))?;
        Ok(ReadResourceResult::new(vec![ResourceContents::text(page, &request.uri).with_mime_type(MARKDOWN)]).into())
    }
}
