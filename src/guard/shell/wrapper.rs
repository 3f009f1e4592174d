//! Programs that run another command: where that command starts, and in what folder and environment it runs.

use super::super::options::{Options, Style, Table};
use super::Action;
use super::walk::Shell;
use super::word::UNKNOWN;
use crate::text;

/// Each with its options, and how many operands come before the command.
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
    (
        "parallel",
        "q|quote I= i|replace? j|P|max-procs|jobs= n|max-args= N|max-replace-args= L= s|max-chars= a|arg-file= \
         d|delimiter= C|colsep= E= S|sshlogin= wd|workdir= halt|halt-on-error= joblog= results= tmpdir= timeout= \
         delay= retries= load= memfree= nice= env= header= tag tagstring|tag-string= block|block-size= termseq= \
         J|profile= bf|basefile= dryrun|dry-run",
        0,
    ),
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

impl Shell {
    /// `None` unless `name` is such a program. Otherwise what it would print, as far as that is known.
    pub fn wrapper(&mut self, name: &str, words: &[String], input: &str, actions: &mut Vec<Action>) -> Option<String> {
        if matches!(name, "su" | "runuser" | "script") {
            let options: Options = TAKE_A_LINE.read(words, Style::Gnu);
            return Some(match options.value("command") {
                Some(line) => self.clone().script(line, actions),
                None if options.rest.is_empty() => self.clone().shell(&[], input, actions),
                None => self.clone().program(options.rest, input.to_owned(), actions),
            });
        }
        let (names, table, skipped) =
            WRAPPERS.iter().find(|(names, ..)| names.split(' ').any(|known| known == name))?;
        let options: Options = Table(table).read(words, Style::Leading);
        let mut child: Option<Self> = (!matches!(name, "builtin" | "command" | "time")).then(|| self.clone());
        let shell: &mut Self = child.as_mut().unwrap_or(self);
        let name: &str = names.split(' ').next().unwrap_or(name);
        for given in &options.given {
            match (given.name, given.value) {
                ("chdir" | "workdir", Some(folder)) => shell.change_folder("cd", Some(folder)),
                ("unset", Some(variable)) => drop(shell.variables.remove(variable)),
                ("ignore-environment", _) => shell.variables.retain(|variable, _| !variable.starts_with("GIT_")),
                // The words take the option's place, and may themselves be options.
                ("split-string", Some(line)) => {
                    let split: Vec<String> = shell.split_as_env(line, actions);
                    let words: Vec<String> = [&["env".to_owned()], &split[..], &words[given.end..]].concat();
                    return Some(shell.program(&words, input.to_owned(), actions));
                }
                _ => {}
            }
        }
        let is_setting =
            |word: &&String| matches!(name, "env" | "sudo" | "time") && (word.contains('=') || *word == "-");
        let (settings, rest) = options.rest.split_at(options.rest.iter().take_while(is_setting).count());
        shell.assign(settings);
        let command: &[String] = rest.get(*skipped..).unwrap_or_default();
        Some(match name {
            "xargs" => shell.xargs(&options, command, input, actions),
            "parallel" if options.has("dry-run") => UNKNOWN.into(),
            "parallel" => shell.parallel(&options, words, input, actions),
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

    /// `env -S` takes quotes and `${NAME}` as a shell does, and `\_` as a space.
    fn split_as_env(&self, line: &str, actions: &mut Vec<Action>) -> Vec<String> {
        let words: Vec<String> = shlex::split(&line.replace("\\_", " ")).unwrap_or_default();
        words
            .into_iter()
            .map(|word| if word.contains("${") { self.here_document(&word, actions) } else { word })
            .collect()
    }

    fn xargs(&mut self, options: &Options, command: &[String], input: &str, actions: &mut Vec<Action>) -> String {
        let Some(placeholder) = options.last(&["J", "replace"]).map(|given| given.value.unwrap_or("{}")) else {
            let items: Vec<String> = input.split_whitespace().map(str::to_owned).collect();
            let per_command: Option<usize> = options.value("max-args").and_then(|count| count.parse().ok());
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

    /// GNU's takes its arguments after each `:::` or on stdin, and the one in moreutils after `--`.
    /// Without a command, the arguments are the commands.
    fn parallel(&mut self, options: &Options, words: &[String], input: &str, actions: &mut Vec<Action>) -> String {
        let is_mark = |word: &String| word.starts_with(":::");
        let before: &[String] = &words[..words.len() - options.rest.len()];
        let moreutils = |word: &String| word == "--" && !words.iter().any(is_mark);
        let mut parts = options.rest.split(is_mark);
        let command: &[String] = parts.next().unwrap_or_default();
        let mut sources: Vec<Vec<String>> = parts.map(<[String]>::to_vec).collect();
        if before.last().is_some_and(moreutils) {
            command.iter().for_each(|line| drop(self.clone().script(line, actions)));
        } else if let Some(at) = command.iter().position(moreutils) {
            for item in &command[at + 1..] {
                self.clone().program(&[&command[..at], std::slice::from_ref(item)].concat(), UNKNOWN.into(), actions);
            }
        }
        if sources.is_empty() {
            sources.push(input.lines().map(str::to_owned).collect());
        }
        let mut jobs: Vec<Vec<String>> = vec![Vec::new()];
        for source in sources.iter().filter(|source| !source.is_empty()) {
            let longer =
                jobs.iter().flat_map(|job| source.iter().map(move |item| [job, std::slice::from_ref(item)].concat()));
            jobs = longer.take_while(|_| self.budget.allows_command()).collect();
        }
        let template: String = if options.has("quote") { text::shell_line(command) } else { command.join(" ") };
        let placeholder: &str = options.last(&["I", "replace"]).and_then(|given| given.value).unwrap_or("{}");
        let quote = |item: &String| if item.contains(UNKNOWN) { "\"$(:; -)\"".to_owned() } else { text::quote(item) };
        for job in jobs {
            let all: String = job.iter().map(quote).collect::<Vec<String>>().join(" ");
            let numbered = |line: String, (index, item): (usize, &String)| {
                line.replace(&format!("{{{}}}", index + 1), &quote(item))
            };
            let filled: String = job.iter().enumerate().fold(template.replace(placeholder, &all), numbered);
            let line: String = match () {
                () if command.is_empty() => job.join(" "),
                () if filled == template => format!("{template} {all}"),
                () => filled,
            };
            self.clone().script(&line, actions);
        }
        UNKNOWN.into()
    }
}
