//! Gives each argument of a cmdlet to its parameter, as PowerShell does.

use super::syntax::is_dash;
use super::value::{self, Argument, Value};

/// The parameters that every cmdlet has. They give way to its own where both fit a prefix.
const COMMON: &str = "vb|verbose db|debug ea|erroraction= wa|warningaction= infa|informationaction= \
    proga|progressaction= ev|errorvariable= wv|warningvariable= iv|informationvariable= ov|outvariable= ob|outbuffer= \
    pv|pipelinevariable= wi|whatif cf|confirm";

/// One parameter in a table such as `path=0 lp|literalpath= force`. It goes by its last name. `=` marks one that takes
/// a value, and a digit one that takes an argument without a name. `+` takes all that are left.
#[derive(Clone, Copy)]
struct Parameter(&'static str);

impl Parameter {
    fn names(self) -> impl Iterator<Item = &'static str> {
        self.0.split('=').next().unwrap_or_default().split('|')
    }

    fn name(self) -> &'static str {
        self.names().last().unwrap_or_default()
    }

    /// Finds the parameter that `word` names, or that it alone is the start of.
    fn find(table: &'static str, word: &str) -> Option<Self> {
        let all = |table: &'static str| table.split_whitespace().map(Self);
        let starting = |table: &'static str| -> Vec<Self> {
            all(table).filter(|known| known.names().any(|name| name.starts_with(word))).collect()
        };
        let exact = all(table).chain(all(COMMON)).find(|known| known.names().any(|name| name == word));
        exact.or(match (&starting(table)[..], &starting(COMMON)[..]) {
            ([only], _) | ([], [only]) => Some(*only),
            _ => None,
        })
    }
}

/// The arguments of a cmdlet, each with the name of its parameter.
#[derive(Default)]
pub struct Bound(Vec<(&'static str, Vec<Value>)>);

impl Bound {
    /// Binds arguments to the parameters of `table`. Returns `None` where PowerShell would reject them. A table that
    /// ends in `*` lists only some parameters, and the other arguments are passed over.
    pub fn new(table: &'static str, arguments: &[Argument]) -> Option<Self> {
        let (mut bound, mut unnamed, is_partial) = (Self::default(), Vec::new(), table.ends_with('*'));
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let Some((first, more)) = argument.values.split_first().filter(|_| argument.is_parameter) else {
                unnamed.push(argument.values.clone());
                continue;
            };
            let word = first.text();
            if word == "--" {
                unnamed.extend(arguments.by_ref().map(|argument| argument.values.clone()));
                break;
            }
            let (name, attached) = word.split_once(':').map_or((&*word, None), |(name, rest)| (name, Some(rest)));
            let name = name.strip_prefix(is_dash).unwrap_or(name).to_lowercase();
            let parameter = match Parameter::find(table, &name) {
                None if is_partial => continue,
                found => found?,
            };
            let values = match attached {
                Some(rest) if !rest.is_empty() => [&value::one(rest), more].concat(),
                None if !parameter.0.contains('=') => value::one("True"),
                _ => arguments.next()?.values.clone(),
            };
            bound.0.push((parameter.name(), values));
        }
        let mut unnamed = unnamed.into_iter();
        for place in ['0', '1', '+'] {
            // `-LiteralPath` stands in for `-Path`.
            let is_given = |name: &str| bound.has(name) || name == "path" && bound.has("literalpath");
            let parameter = table.split_whitespace().map(Parameter).find(|known| known.0.ends_with(place));
            if let Some(name) = parameter.map(Parameter::name).filter(|name| !is_given(name)) {
                let count = if place == '+' { usize::MAX } else { 1 };
                bound.0.extend(unnamed.by_ref().take(count).map(|values| (name, values)));
            }
        }
        (is_partial || unnamed.next().is_none()).then_some(bound)
    }

    /// Tells whether a parameter is given at all.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(known, _)| *known == name)
    }

    /// Tells whether a switch is given, and not as `-Name:$false`.
    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| value != "False")
    }

    /// Returns the text of each of a parameter's values.
    pub fn texts(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(known, _)| *known == name).flat_map(|(_, values)| value::texts(values)).collect()
    }

    /// Returns the text of a parameter's first value.
    pub fn text(&self, name: &str) -> Option<String> {
        self.texts(name).into_iter().next()
    }
}
