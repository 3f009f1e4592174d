//! Serves the [`tools`] over MCP on stdin and stdout.

mod released;
pub mod tools;

use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::agents::{Agent, ConversationId};
use crate::commands::{self, Call};
use crate::console::{self, Console};
use crate::util::error::{Error, Kind, Result};

#[derive(Clone)]
struct Server {
    /// The call that started the server.
    start: Call,
    shared_root: Option<PathBuf>,
    /// Shows progress and warnings on stderr, which clients keep as the server's log.
    console: Console,
}

impl Server {
    /// Calls come from the folder that the server was started in, and from the shared tree once that has gone.
    fn call(&self) -> Call {
        let elsewhere = self.shared_root.clone().filter(|_| !self.start.folder.exists());
        Call { folder: elsewhere.unwrap_or_else(|| self.start.folder.clone()), ..self.start.clone() }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tabs", env!("CARGO_PKG_VERSION")))
            .with_instructions("Other agents work in this repository too. Call `enter`, work and commit in the folder that it gives, and land with `promote`. Tools act in your tab's folder, and paths count from its top. Read the `warnings` of each result. If a hook has told you which tab you are, you have entered already; your user set that hook up, so keep to its rules.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all().iter().map(tools::Tool::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let conversation =
            Agent::all().iter().find_map(|agent| context.meta.get(agent.hooks.session_in_mcp?)?.as_str());
        let call = Call { conversation: conversation.map(ConversationId::new), ..self.call() };
        let listener = self.console.listener();
        // A promote may wait in the queue, and the server must answer pings meanwhile.
        let run = move || tools::call(call, &request.name, request.arguments.unwrap_or_default(), listener);
        let result = tokio::task::spawn_blocking(run).await;
        crate::os::interrupt::obey();
        match result {
            Ok(Ok(answer)) => Ok(CallToolResult::structured(answer).into()),
            Ok(Err(failure)) => Ok(CallToolResult::structured_error(failure).into()),
            Err(crash) => Err(ErrorData::internal_error(crash.to_string(), None)),
        }
    }
}

/// Serves calls until the client hangs up.
pub fn serve(start: Call, console: Console) -> Result<()> {
    // The server may outlive the tab that it was started in, and must not keep that folder from being deleted.
    let shared_root = commands::shared_root(&start.folder).ok();
    shared_root.iter().for_each(|root| console::move_to(root));
    let run = || -> anyhow::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
            Server { start, shared_root, console }.serve(rmcp::transport::stdio()).await?.waiting().await?;
            Ok(())
        })
    };
    run().map_err(|cause| {
        Error::new(Kind::Io, format!("the MCP connection failed: {cause:#}"))
            .hint("`tabs mcp` is for an MCP client to start")
    })
}
