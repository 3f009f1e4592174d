//! The commands that GNU's `parallel` runs, and the one in moreutils.

use super::super::options::{Style, Table};
use super::action::Action;
use super::walk::ShellState;
use super::word::UNKNOWN;
use crate::util::text;

/// Every option of GNU parallel 20221122. A flag is needed too, where it begins the name of one that takes a value.
const GNU: Table = Table(
    "D|debug= xargs m X v sql= sqlmaster|sql-master= sqlworker|sql-worker= sqlandworker|sql-and-worker= jl|joblog= \
     result|res|results= resume resumefailed|resume-failed retryfailed|retry-failed silent keeporder|k|keep-order \
     nokeeporder|nok|no-k|no-keep-order group g u|ungroup latestline|ll|latest-line \
     line-buffered|linebuffer|linebuffered|lb|line-buffer tmux tmuxpane|tmux-pane 0|null q|quote parens= rpl= plus I= \
     er|extensionreplace= U= bnr|basenamereplace= dnr|dirnamereplace= bner|basenameextensionreplace= seqreplace= \
     slotreplace= j|jobs= delay= sshdelay|ssh-delay= load= noswap maxlinelengthallowed|max-line-length-allowed \
     numberofcpus|number-of-cpus numberofsockets|number-of-sockets numberofcores|number-of-cores \
     numberofthreads|number-of-threads usesocketsinsteadofthreads|use-sockets-instead-of-threads \
     usecoresinsteadofthreads|use-cores-instead-of-threads usecpusinsteadofcores|use-cpus-instead-of-cores \
     shellquote|shell_quote|shell-quote nice= tag tagstring|tag-string= ctag ctagstring|ctag-string= colour|color \
     colour-failed|colorfailed|colourfailed|color-fail|colour-fail|colorfail|colourfail|cf|color-failed onall nonall \
     filterhosts|filter-host|filter-hosts S|sshlogin= slf|sshloginfile= M|controlmaster ssh= \
     transferfile|transfer-files|transferfiles|tf|transfer-file= return= trc= transfer cleanup bf|basefile= \
     tmpl|template= B= ctrlc|ctrl-c no-ctrlc|noctrlc|no-ctrl-c work-dir|wd|workdir= W= rsyncopts|rsync-opts= \
     tempdir|tmpdir= compress-program|usecompressprogram|compressprogram|use-compress-program= \
     decompress-program|usedecompressprogram|decompressprogram|use-decompress-program= compress o|open-tty tty T H= \
     dryrun|dr|dry-run progress eta bar totaljobs|total|total-jobs= shuf argsep|arg-sep= argfilesep|arg-file-sep= \
     trim= env= record-env|recordenv session plain J|profile= tollef gnu xapply|link \
     xapplyinputsource|linkinputsource= willcite|nn|nonotice|no-notice|will-cite haltonerror|halt|halt-on-error= \
     limit= memfree= memsuspend= retries= timeout= termseq|term-seq= maxprocs|P|max-procs= d|delimiter= \
     maxchars|s|max-chars= argfile|a|arg-file= norunifempty|r|no-run-if-empty i|replace: E= e|eof: \
     processslotvar|process-slot-var= maxargs|n|max-args= maxreplaceargs|N|max-replace-args= colsep|C|col-sep= csv \
     h|help L= maxlines|l|max-lines# p|interactive t|verbose V|version minversion|min-version= showlimits|show-limits \
     x|exit semaphore semaphoretimeout|st|semaphore-timeout= semaphorename|id|semaphore-name= fg bg wait \
     hashbang|shebang Y skipfirstline|skip-first-line bug spreadstdin|pipe roundrobin|round|round-robin recstart= \
     recend= regex|regexp removerecsep|rrs|remove-rec-sep outputasfiles|files|output-as-files \
     blocksize|block|block-size= blocktimeout|bt|block-timeout= header= cat fifo pipepart|pipe-part tee shard= bin= \
     groupby|group-by= hostgrp|hostgroup|hostgroups|hgrp embed filter= shellcompletion|shell-completion=",
);

const MOREUTILS: Table = Table("i j= l= n=");

/// Rewrites an option into the form that [`Table`] reads. Perl also takes `--JOBS`, `+jobs` and `--j`.
fn plain(word: &str) -> String {
    let Some(option) = word.strip_prefix("--").or(word.strip_prefix('+')).filter(|rest| !rest.is_empty()) else {
        return word.to_owned();
    };
    let (name, value) = option
        .split_once('=')
        .map_or((option.to_lowercase(), None), |(name, value)| (name.to_lowercase(), Some(value)));
    let is_letter = name.len() == 1 && GNU.has_letter(&name);
    match value {
        _ if is_letter => format!("-{name}{}", value.unwrap_or_default()),
        Some(value) => format!("--{name}={value}"),
        None => format!("--{name}"),
    }
}

/// Returns what each of `{}`, `{.}`, `{/}`, `{//}` and `{/.}` makes of an item.
fn parts(item: &str) -> [(&'static str, &str); 5] {
    fn stem(path: &str) -> &str {
        path.rsplit_once('.').filter(|(_, end)| !end.contains('/')).map_or(path, |(stem, _)| stem)
    }
    let (folder, name) = item.rsplit_once('/').unwrap_or((".", item));
    [("", item), (".", stem(item)), ("/", name), ("//", folder), ("/.", stem(name))]
}

impl ShellState {
    /// Adds the actions of each command that `parallel` would run.
    pub fn parallel(&mut self, name: &str, words: &[String], input: &str, actions: &mut Vec<Action>) {
        if !words.iter().any(|word| word.starts_with(":::")) {
            self.moreutils(words, actions);
        }
        let spelled: Vec<String> = words.iter().map(|word| plain(word)).collect();
        let options = GNU.read(&spelled, Style::Leading);
        if options.has("dry-run") {
            return;
        }
        if let Some(folder) = options.value("workdir") {
            self.change_folder("cd", Some(folder));
        }
        // Arguments follow each `:::`, are in the files after each `::::`, or else come on stdin.
        let marks = [options.value("arg-sep").unwrap_or(":::"), options.value("arg-file-sep").unwrap_or("::::")];
        let (mut command, mut sources): (Vec<String>, Vec<Vec<String>>) = Default::default();
        sources.extend(options.given.iter().filter(|given| given.name == "arg-file").map(|_| vec![UNKNOWN.into()]));
        let mut after = None;
        for word in &words[words.len() - options.rest.len()..] {
            match (marks.iter().position(|mark| word.strip_suffix('+').unwrap_or(word) == *mark), after) {
                (Some(mark), _) => {
                    sources.extend((mark == 0).then(Vec::new));
                    after = Some(mark);
                }
                (None, None) => command.push(word.clone()),
                (None, Some(0)) => sources.last_mut().into_iter().for_each(|source| source.push(word.clone())),
                (None, Some(_)) => sources.push(vec![UNKNOWN.into()]),
            }
        }
        if sources.is_empty() && name != "sem" && !options.has_any(&["semaphore", "semaphore-name", "pipe"]) {
            sources.push(input.lines().map(str::to_owned).collect());
        }
        let mut jobs = vec![Vec::new()];
        for source in sources.iter().filter(|source| !source.is_empty()) {
            let longer =
                jobs.iter().flat_map(|job| source.iter().map(move |item| [job, std::slice::from_ref(item)].concat()));
            jobs = longer.take_while(|_| self.budget.allows_command()).collect();
        }
        // Several items may go to one command, which then means something else than each does alone.
        let count = options.last(&["max-args", "max-replace-args", "L", "max-lines"]).and_then(|given| given.value);
        let together = if options.has_any(&["xargs", "m", "X"]) {
            jobs.len()
        } else {
            count.and_then(|count| count.parse().ok()).unwrap_or(1)
        };
        let template = if options.has("quote") { text::shell_line(&command) } else { command.join(" ") };
        let placeholder = options.last(&["I", "replace"]).and_then(|given| given.value).unwrap_or("{}");
        let quote = |item: &str| if item.contains(UNKNOWN) { "\"$(:; -)\"".to_owned() } else { text::quote(item) };
        for mut job in jobs.chunks(together.max(1)).map(<[Vec<String>]>::concat) {
            if let Some(separator) = options.value("col-sep").filter(|separator| !separator.is_empty()) {
                job = job.iter().flat_map(|item| item.split(separator)).map(str::to_owned).collect();
            }
            let mut filled = template.clone();
            for (form, (suffix, _)) in parts("").into_iter().enumerate() {
                let items: Vec<String> = job
                    .iter()
                    .map(|item| quote(if item.contains(UNKNOWN) { item } else { parts(item)[form].1 }))
                    .collect();
                let all = if form == 0 { placeholder.to_owned() } else { format!("{{{suffix}}}") };
                filled = filled.replace(&all, &items.join(" "));
                for (index, item) in items.iter().enumerate() {
                    filled = filled.replace(&format!("{{{}{suffix}}}", index + 1), item);
                }
            }
            let line = match () {
                // Without a command, the arguments are the commands.
                () if command.is_empty() => job.join(" "),
                () if filled == template => job.iter().fold(filled, |line, item| format!("{line} {}", quote(item))),
                () => filled,
            };
            self.clone().script(&line, actions);
        }
    }

    /// Follows the `parallel` of moreutils, which takes its arguments after `--`.
    fn moreutils(&self, words: &[String], actions: &mut Vec<Action>) {
        let Some(at) = words.iter().position(|word| word == "--") else { return };
        let options = MOREUTILS.read(&words[..at], Style::Leading);
        for item in &words[at + 1..] {
            let command =
                options.rest.iter().map(|word| if options.has("i") { word.replace("{}", item) } else { word.clone() });
            let command: Vec<String> = command.chain((!options.has("i")).then(|| item.clone())).collect();
            if options.rest.is_empty() {
                self.clone().script(item, actions);
            } else {
                self.clone().program(&command, UNKNOWN.into(), actions);
            }
        }
    }
}
