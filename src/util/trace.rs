//! Shows on stderr what a command does and why, when `-v` or `TABS_LOG` asks for it.
//!
//! To add a line, call `tracing::debug!(target: "lock", ...)` with one of [`TOPICS`] as the target. While the trace is
//! off, such a call only compares one number, and does not evaluate its arguments.

use std::fmt;
use std::io::Write;
use std::time::Instant;

use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::text;

/// This variable turns the trace on. It holds a level, or a list of topics.
pub const VARIABLE: &str = "TABS_LOG";

/// These are the targets that a filter can name. A line with another target shows only when all topics do.
const TOPICS: [&str; 8] = ["caller", "fast", "forge", "git", "guard", "lock", "promote", "snapshot"];

/// Every line of the trace starts with this, and no other line on stderr does.
const PREFIX: &str = "tabs[";

/// Turns the trace on if `verbose` is true or `TABS_LOG` asks for it. Only the first call that does so counts.
pub fn init(verbose: bool) {
    let value = std::env::var_os(VARIABLE);
    if value.is_none() && !verbose {
        return;
    }
    let value = value.unwrap_or_default();
    let mut filter = parse(&value.to_string_lossy()).unwrap_or_else(|part| {
        let (part, topics) = (text::one_line(&part), TOPICS.join(", "));
        let advice = format!("set it to `debug`, or to some of these topics with commas between them: {topics}");
        let _ = writeln!(std::io::stderr(), "warning: {VARIABLE} is ignored, as `{part}` is not understood; {advice}");
        Targets::new()
    });
    if verbose {
        filter = filter.with_default(LevelFilter::DEBUG);
    }
    // By default a line that cannot be written is reported with `eprintln!`, which panics once stderr is closed.
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(std::io::stderr);
    let lines = lines.event_format(LineFormat { start: Instant::now() }).with_filter(filter);
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines));
}

/// Repeats the trace lines among what a child `tabs` wrote to a stderr that this process captured.
pub fn relay(stderr: &str) {
    for line in stderr.lines().filter(|line| line.starts_with(PREFIX)) {
        let _ = writeln!(std::io::stderr(), "{}", text::one_line(line));
    }
}

/// Reads a filter such as `debug`, `git,lock` or `debug,git=off`. The error is the part that is not understood.
fn parse(value: &str) -> Result<Targets, String> {
    let level = |word: &str| match word.trim() {
        "1" | "true" | "yes" | "on" => Some(LevelFilter::DEBUG),
        "false" | "no" => Some(LevelFilter::OFF),
        "" => None,
        word => word.parse().ok(),
    };
    let value = text::fold(value.trim_start_matches('\u{feff}'));
    let mut parts = value.split(',').map(str::trim).filter(|part| !part.is_empty());
    parts.try_fold(Targets::new(), |filter, part| {
        let (topic, wanted) = part.split_once('=').unwrap_or((part, "debug"));
        match (level(part), level(wanted)) {
            (Some(level), _) => Ok(filter.with_default(level)),
            (None, Some(level)) if TOPICS.contains(&topic.trim()) => Ok(filter.with_target(topic.trim(), level)),
            _ => Err(part.to_owned()),
        }
    })
}

/// Writes each event as one line, with the process id, the time since the trace began and the topic.
struct LineFormat {
    start: Instant,
}

impl<S, N> FormatEvent<S, N> for LineFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        let (pid, milliseconds) = (std::process::id(), self.start.elapsed().as_secs_f64() * 1e3);
        let (topic, message) = (event.metadata().target(), text::one_line(&without_credentials(&message)));
        writeln!(writer, "{PREFIX}{pid}] {milliseconds:7.1} ms {topic}: {message}")
    }
}

/// Hides the user, the password and the query of each URL, since any of them can be a token.
fn without_credentials(message: &str) -> String {
    let mut parts = message.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |shown, part| {
        let (url, rest) = part.split_at(part.find(char::is_whitespace).unwrap_or(part.len()));
        // People leave `/` and `@` in a password unescaped, so everything up to the last `@` is hidden.
        let (user, url) = url.rsplit_once('@').map_or(("", url), |(_, url)| ("***@", url));
        let (url, query) = url.split_once('?').map_or((url, ""), |(url, _)| (url, "?***"));
        format!("{shown}://{user}{url}{query}{rest}")
    })
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_filter_is_read_as_people_type_it() {
        let shown = |value: &str| {
            let filter = parse(value).unwrap();
            ["git", "lock"].map(|topic| filter.would_enable(topic, &Level::DEBUG))
        };
        for value in ["debug", "TRACE", "1", "\u{feff} On\r\n", "git, Lock = debug,"] {
            assert_eq!(shown(value), [true, true], "{value:?}");
        }
        for value in ["", "0", "off", "false", "warn"] {
            assert_eq!(shown(value), [false, false], "{value:?}");
        }
        assert_eq!([shown("lock"), shown("debug,git=off")], [[false, true]; 2]);
        for part in ["verbose", "git=loud", "git=", "locks"] {
            assert_eq!(parse(&format!("guard,{part}")).unwrap_err(), part);
        }
    }

    #[test]
    fn urls_lose_their_credentials() {
        assert_eq!(
            without_credentials("push https://me:s/e@cret@host/a.git http://host/b?token=x ssh://host/c me@host:d"),
            "push https://***@host/a.git http://host/b?*** ssh://host/c me@host:d"
        );
    }
}
