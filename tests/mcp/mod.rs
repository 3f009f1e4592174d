//! Talks to `tabs mcp` over its pipes. The official client is tried in agents.rs.

mod parity;
mod server;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::lab::{Place, TABS};

/// Owns one server, which ends when this is dropped.
struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
    /// The answers that came before they were asked for.
    early: BTreeMap<u64, Value>,
}

impl Client {
    fn start(place: &Place) -> Self {
        let mut server = place.cmd(TABS, &["mcp"]).spawn_piped();
        let output = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, output, last_id: 0, early: BTreeMap::new() };
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        let id = client.request("initialize", hello);
        client.answer(id);
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    /// Waits for an answer. Every line on the server's stdout must be one.
    fn answer(&mut self, id: u64) -> Value {
        while !self.early.contains_key(&id) {
            let mut line = String::new();
            self.output.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not a message: {line:?}"));
            assert!(message["result"].is_object(), "{message}");
            self.early.insert(message["id"].as_u64().unwrap(), message["result"].clone());
        }
        self.early.remove(&id).unwrap()
    }

    fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// Returns a call's result, or its failure.
    fn result(&mut self, id: u64) -> Value {
        let answer = self.answer(id);
        let result = answer["structuredContent"].clone();
        assert_eq!(answer["isError"] == true, result.get("error").is_some(), "{answer}");
        result
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.result(id)
    }

    /// Returns the result of a call that must succeed.
    #[track_caller]
    fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.call(tool, arguments);
        assert!(result.get("error").is_none(), "{tool}: {result}");
        result
    }

    fn tools(&mut self) -> BTreeMap<String, Value> {
        let id = self.request("tools/list", json!({}));
        let named = |tool: &Value| (tool["name"].as_str().unwrap().to_owned(), tool.clone());
        self.answer(id)["tools"].as_array().unwrap().iter().map(named).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
