//! The values that PowerShell's variables and pipelines hold, as far as they are followed.

use std::rc::Rc;

use super::super::word::UNKNOWN;
use super::syntax::Script;

/// One item of a variable, an argument or a pipeline.
#[derive(Clone)]
pub enum Value {
    Text(String),
    /// A file or folder that a cmdlet has listed, by its path.
    Item(String),
    Block(Rc<Script>),
    Table(Rc<Vec<(String, Vec<Value>)>>),
}

impl Value {
    /// Returns the value as text, in which what is not known is marked.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) | Self::Item(text) => text.clone(),
            Self::Block(_) | Self::Table(_) => UNKNOWN.into(),
        }
    }
}

/// Returns a list that holds just this text.
pub fn one(text: impl Into<String>) -> Vec<Value> {
    vec![Value::Text(text.into())]
}

/// Returns the text of each value.
pub fn texts(values: &[Value]) -> Vec<String> {
    values.iter().map(Value::text).collect()
}

/// One argument of a command, which may be a list.
#[derive(Clone)]
pub struct Argument {
    /// It starts with an unquoted dash, so a cmdlet takes it for the name of a parameter.
    pub is_parameter: bool,
    pub values: Vec<Value>,
}
