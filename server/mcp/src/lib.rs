//! The Model Context Protocol: the table of methods as a few tools, and the reference as resources.

#![warn(unreachable_pub)]

mod advice;
mod answer;
mod arguments;
mod batches;
mod calls;
mod catalog;
mod pages;
mod reference;
mod scenarios;
mod shapes;
mod tools;
mod traced;
mod transport;

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axiom_schema::nearest;
use axiom_session::methods::Table;
use axiom_session::stdio::Output;
use axiom_session::wording::quoted;
use axiom_session::{CallError, Session};
use futures::FutureExt;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
    Implementation, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    Resource, ResourceContents, ResourceTemplate, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, RoleServer, ServerInitializeError};
use rmcp::{ServerHandler, ServiceExt};

use answer::Answer;
use catalog::Catalog;
use pages::{KeptAnswers, PageSize};
use tools::Tool;
use traced::Traced;
use transport::RoundedArgument;

const INSTRUCTIONS: &str = "An Axiom application is one typed JSON graph, NAME.axiom.json, with \
    any *.axiom-nodes.json files that it includes. Use these tools on it instead of reading or \
    editing the files: they validate each change and keep answers small. Start with `open_graph` \
    and the query `getOverview`. Before writing nodes, read the `reference` topics `tutorial` and `compact`.";

const REFERENCE_URI: &str = "axiom://reference/";
const MARKDOWN: &str = "text/markdown";

struct Server {
    table: Table,
    catalog: Catalog,
    session: Mutex<Session>,
    kept_answers: Mutex<KeptAnswers>,
    is_read_only: bool,
}

/// Serves until the input ends and every request has its answer.
pub fn serve_stdio(session: Session, is_read_only: bool) -> io::Result<()> {
    let (table, catalog) = (Table::new(), Catalog::new());
    let server = Server {
        table,
        catalog,
        session: session.into(),
        kept_answers: Mutex::default(),
        is_read_only,
    };
    let output = Output::stdout()?;
    let lines = transport::LineTransport::from_stdin(Arc::clone(&output))?;
    // Everything runs on this thread, because it has the stack for deep JSON, and so that calls
    // take effect in the order they arrive.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        match Traced(server).serve(lines).await {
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

    /// The protocol makes an unknown tool an error of the request, and not the result of a call.
    fn tool_called(&self, name: &str) -> Result<Tool, ErrorData> {
        Tool::ALL.into_iter().find(|tool| tool.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.tools().map(Tool::name).collect();
            let error = CallError::invalid_params(format!("unknown tool {}", quoted(name)))
                .suggesting(nearest(name, names.iter().copied()))
                .with("tools", names);
            ErrorData::invalid_params(error.message, Some((*error.data).into()))
        })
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
        Ok(ListToolsResult::with_all_items(
            self.tools().map(|tool| tool.listing(&self.catalog)).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tool_called(&request.name)?;
        let mut arguments = request.arguments.unwrap_or_default();
        let size = arguments::take_page_size(&mut arguments);
        let answer = match (&size, context.extensions.get::<RoundedArgument>()) {
            (Err(error), _) | (_, Some(RoundedArgument(error))) => Err(error.clone()),
            _ => {
                let called = AssertUnwindSafe(self.call(tool, arguments)).catch_unwind();
                called.await.unwrap_or_else(|panic| Err(CallError::panicked(&*panic)))
            }
        };
        let (size, mut kept_answers) =
            (size.unwrap_or(PageSize::DEFAULT), self.kept_answers.lock());
        let content = |page: String| vec![ContentBlock::text(page)];
        let result = match answer {
            Ok(Answer::Page(page)) => CallToolResult::success(content(page)),
            Ok(Answer::Prose(text)) => {
                CallToolResult::success(content(kept_answers.first_page_of_prose(text, size)))
            }
            Ok(Answer::Json(json)) => {
                CallToolResult::success(content(kept_answers.first_page(&json, size)))
            }
            Ok(Answer::Unsuccessful(json)) => {
                CallToolResult::error(content(kept_answers.first_page(&json, size)))
            }
            Err(error) => CallToolResult::error(content(
                kept_answers.first_page(&advice::explained(error, tool.name()), size),
            )),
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
            .with_description(
                "A method, query, operation, kind of node, function, type or finding code.",
            )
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
            .map_err(|error| ErrorData::resource_not_found(error.message, None))?;
        Ok(ReadResourceResult::new(vec![
            ResourceContents::text(page, &request.uri).with_mime_type(MARKDOWN),
        ])
        .into())
    }
}
