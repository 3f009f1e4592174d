//! Programs that run another command: where that command starts, and in what folder and environment it runs.

use super::super::options::{Options, Style, Table};
use super::action::Action;
use super::walk::ShellState;
use super::word::UNKNOWN;

/// The wrapper programs, each with its options and how many operands come before the command.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("builtin command nohup setsid busybox chronic unbuffer valgrind entr eatmydata", "", 0),
    ("caffeinate", "t= w=", 0),
    ("chrt", "T|sched-runtime= P|sched-period= D|sched-deadline=", 1),
    ("doas", "a= C= u= s|shell", 0),
    ("env genv", "i|ignore-environment u|unset= C|chdir= S|split-string= a|argv0= P=", 0),
    ("exec", "a=", 0),
    ("faketime", "p= date-prog=", 1),
    ("flock", "w|wait|timeout= E|conflict-exit-code=", 1),
    ("ionice", "c|class= n|classdata=", 0),
    ("nice gnice", "n|adjustment=", 0),
    ("prlimit", "o|output= p|pid= c? d? e? f? i? l? m? n? q? r? s? t? u? v? x? y?", 0),
    ("setpriv", "reuid= regid= groups= inh-caps= ambient-caps= bounding-set= securebits= pdeathsig=", 0),
    ("stdbuf gstdbuf", "i|input= o|output= e|error=", 0),
    ("strace ltrace", "a= b= e= E|env= I= o|output= O= p|attach= P= s|string-limit= S= u|user= U= X= trace=", 0),
    (
        "sudo",
        "s|shell i|login D|chdir= a|auth-type= C|close-from= c|login-class= g|group= h|host= p|prompt= R|chroot= \
         r|role= t|type= T|command-timeout= U|other-user= u|user=",
        0,
    ),
    ("taskset", "", 1),
    ("time gtime", "f|format= o|output=", 0),
    ("timeout gtimeout", "s|signal= k|kill-after=", 1),
    (
        "unshare",
        "w|wd|chdir= R|root= S|setuid= G|setgid= map-user= map-users= map-group= map-groups= propagation= setgroups=",
        0,
    ),
    ("watch", "x|exec n|interval= q|equexit= s|shotsdir= d|differences?", 0),
    (
        "xargs gxargs",
        "I|J= i|replace? n|max-args= P|max-procs= L= l|max-lines? d|delimiter= E= e|eof? s|max-chars= a|arg-file= R= S= \
         process-slot-var=",
        0,
    ),
    ("xvfb-run", "e|error-file= f|auth-file= n|server-num= p|xauth-protocol= s|server-args= w|wait=", 0),
];

/// Programs that hand the value of `-c` to a shell, wherever it stands on their line.
const TAKE_A_LINE: Table = Table(
    "c|session-command|command= g|group= G|supp-group= s|shell= u|user= w|whitelist-environment= I|log-in= O|log-out= \
     B|log-io= T|log-timing= m|logging-format= E|echo= o|output-limit=",
);

impl ShellState {
    /// Follows the command that a wrapper runs, and returns what it would print, as far as that is known. Returns
    /// `None` if `name` is no wrapper.
    pub fn wrapper(&mut self, name: &str, words: &[String], input: &str, actions: &mut Vec<Action>) -> Option<String> {
        if matches!(name, "parallel" | "env_parallel" | "sem") {
            self.clone().parallel(name, words, input, actions);
            return Some(UNKNOWN.into());
        }
        if matches!(name, "su" | "runuser" | "script") {
            let options = TAKE_A_LINE.read(words, Style::Gnu);
            return Some(match options.value("command") {
                Some(line) => self.clone().script(line, actions),
                None if options.rest.is_empty() => self.clone().shell(&[], input, actions),
                None => self.clone().program(options.rest, input.to_owned(), actions),
            });
        }
        let (names, table, skipped) =
            WRAPPERS.iter().find(|(names, ..)| names.split(' ').any(|known| known == name))?;
        let options = Table(table).read(words, Style::Leading);
        let mut child = (!matches!(name, "builtin" | "command" | "time")).then(|| self.clone());
        let shell = child.as_mut().unwrap_or(self);
        let name = names.split(' ').next().unwrap_or(name);
        for given in &options.given {
            match (given.name, given.value) {
                ("chdir", Some(folder)) => shell.change_folder("cd", Some(folder)),
                ("unset", Some(variable)) => drop(shell.variables.remove(variable)),
                ("ignore-environment", _) => shell.variables.retain(|variable, _| !variable.starts_with("GIT_")),
                // The words take the option's place, and may themselves be options.
                ("split-string", Some(line)) => {
                    let split = shell.split_as_env(line, actions);
                    let words = [&["env".to_owned()], &split[..], &words[given.end..]].concat();
                    return Some(shell.program(&words, input.to_owned(), actions));
                }
                _ => {}
            }
        }
        let is_setting =
            |word: &&String| matches!(name, "env" | "sudo" | "time") && (word.contains('=') || *word == "-");
        let (settings, rest) = options.rest.split_at(options.rest.iter().take_while(is_setting).count());
        shell.assign(settings);
        let command = rest.get(*skipped..).unwrap_or_default();
        Some(match name {
            "xargs" => shell.xargs(&options, command, input, actions),
            "flock"
                if let [option, line] = command
                    && matches!(option.as_str(), "-c" | "--command") =>
            {
                shell.script(line, actions)
            }
            "watch" if !options.has("exec") => shell.script(&command.join(" "), actions),
            "sudo" | "doas" if command.is_empty() && options.has_any(&["shell", "login"]) => {
                shell.shell(&[], input, actions)
            }
            _ => shell.program(command, input.to_owned(), actions),
        })
    }

    /// Splits the value of `env -S`, which takes quotes and `${NAME}` as a shell does, and `\_` as a space.
    fn split_as_env(&self, line: &str, actions: &mut Vec<Action>) -> Vec<String> {
        let words = shlex::split(&line.replace("\\_", " ")).unwrap_or_default();
        words
            .into_iter()
            .map(|word| if word.contains("${") { self.here_document(&word, actions) } else { word })
            .collect()
    }

    fn xargs(&mut self, options: &Options, command: &[String], input: &str, actions: &mut Vec<Action>) -> String {
        let Some(placeholder) = options.last(&["J", "replace"]).map(|given| given.value.unwrap_or("{}")) else {
            let items: Vec<String> = input.split_whitespace().map(str::to_owned).collect();
            let per_command = options.value("max-args").and_then(|count| count.parse().ok());
            let batches =
                items.chunks(per_command.unwrap_or(items.len()).max(1)).chain(items.is_empty().then_some(&[][..]));
            for batch in batches.take_while(|_| self.budget.allows_command()) {
                self.clone().program(&[command, batch].concat(), UNKNOWN.into(), actions);
            }
            return UNKNOWN.into();
        };
        for item in input.lines().take_while(|_| self.budget.allows_command()) {
            let filled: Vec<String> = command.iter().map(|word| word.replace(placeholder, item)).collect();
            self.clone().program(&filled, UNKNOWN.into(), actions);
        }
        UNKNOWN.into()
    }
}
