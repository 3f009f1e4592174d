//! Serves the [`tools`] over MCP on stdin and stdout.

mod tools;

use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::tools::TOOLS;
use crate::store::name::TabId;
use crate::util::error::{Error, Kind, Result};

#[derive(Clone)]
struct Server {
    folder: PathBuf,
    tab: Option<TabId>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tabs", env!("CARGO_PKG_VERSION")))
            .with_instructions("Other agents work in this repository too. Call `enter`, work and commit in the folder that it gives, and land with `promote`.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            TOOLS.iter().map(|tool| Tool::new(tool.name, tool.description, tool.schema())).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let server = self.clone();
        // A promote may wait in the queue, and the server must answer pings meanwhile.
        let call =
            move || tools::call(&server.folder, server.tab, &request.name, request.arguments.unwrap_or_default());
        let result = tokio::task::spawn_blocking(call).await;
        crate::os::interrupt::obey();
        match result {
            Ok(Ok(answer)) => Ok(CallToolResult::structured(answer).into()),
            Ok(Err(error)) => Ok(CallToolResult::structured_error(error.to_json()).into()),
            Err(crash) => Err(ErrorData::internal_error(crash.to_string(), None)),
        }
    }
}

/// Returns when the client hangs up.
pub fn serve(folder: PathBuf, tab: Option<TabId>) -> Result<()> {
    let run = || -> anyhow::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
            Server { folder, tab }.serve(rmcp::transport::stdio()).await?.waiting().await?;
            Ok(())
        })
    };
    run().map_err(|cause| {
        Error::new(Kind::Io, format!("the MCP connection failed: {cause:#}"))
            .hint("`tabs mcp` is for an MCP client to start")
    })
}
