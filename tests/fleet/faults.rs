//! Servers that are down, silent, killed or strict, and answers that never arrive.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::Value;

use super::{draw, error_kind, light, member, off_by, pair, path_of, set_online};
use crate::lab::server::{Listening, Request, free_address, published, with_server};
use crate::lab::{Lab, Ran, Running, TABS, Tab, all_at_once, wait_until};

fn point_at(lab: &Lab, url: &str) {
    lab.git(&["remote", "set-url", "origin", url]);
}

#[test]
fn with_the_remote_down_nothing_is_granted() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("");
    let a: Tab = light(&one, "a");
    assert_eq!((draw(&a), draw(&a), draw(&a)), (1, 2, 3));
    point_at(&one, &format!("git://{}/origin.git", free_address()));
    for claim in [&["step", "next"][..], &["step", "claim", "9"], &["role", "claim", "lead"], &["reserve", "src"]] {
        assert_eq!(error_kind(&a, claim, 1), "unreachable", "{claim:?}");
    }
    let row: Value = one.json(&["status"])["tabs"][0].clone();
    assert_eq!([&row["steps"], &row["roles"], &row["reservations"]].map(Value::to_string), ["[1,2,3]", "[]", "[]"]);
    point_at(&one, &path_of(&origin));
    assert_eq!(draw(&a), 4);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix")]
fn a_silent_server_is_given_up_on_and_holds_up_no_commit() {
    let (_origin, one, _): (Lab, Lab, Lab) = pair("");
    let (a, b, open): (Tab, Tab, AtomicUsize) = (one.enter("a"), light(&one, "b"), AtomicUsize::new(0));
    let number: u64 = draw(&a);
    let listen = |mut stream: TcpStream| {
        open.fetch_add(1, Ordering::SeqCst);
        let _ = stream.read_to_end(&mut Vec::new());
        open.fetch_sub(1, Ordering::SeqCst);
    };
    with_server(listen, |address| {
        point_at(&one, &format!("http://{address}/origin.git"));
        super::share(&one, "timeout = 1");
        b.tabs(&["step", "next"]).exit(1).says("unreachable").says("no answer came");
        wait_until("its git to be ended", || open.load(Ordering::SeqCst) == 0);

        super::share(&one, "timeout = \"1h\"");
        let waiting: Running = b.cmd("setsid", &[TABS, "step", "next"]).spawn();
        wait_until("the claim to hang", || open.load(Ordering::SeqCst) == 1);
        a.commit("x", "x", &format!("STEP {number} while a claim waits"));
        a.try_git(&["commit", "--allow-empty", "-m", "STEP 7 by hand"]).fails().says("tabs step claim 7");
        assert_eq!(open.load(Ordering::SeqCst), 1);
        one.cmd("kill", &["-KILL", "--", &format!("-{}", waiting.pid())]).run().ok();
    });
}

#[test]
fn missing_and_wrong_credentials_are_told_from_an_outage() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("");
    let serve = |request: Request| match request.headers.get("authorization").map(String::as_str) {
        // me:right
        Some("Basic bWU6cmlnaHQ=") => request.serve(&origin.home),
        Some(_) => request.respond("403 Forbidden", b"\r\n"),
        None => request.respond("401 Unauthorized", b"WWW-Authenticate: Basic realm=\"x\"\r\n\r\n"),
    };
    with_server(
        |stream| Request::read(stream).into_iter().for_each(serve),
        |address| {
            point_at(&one, &format!("http://{address}/origin.git"));
            let sign_in = |word: &str| {
                one.git(&["config", "credential.helper", &format!("!echo username=me; echo password={word} #")])
            };
            assert_eq!(error_kind(&one, &["step", "next"], 1), "unauthorised");
            sign_in("wrong");
            assert_eq!(error_kind(&one, &["step", "next"], 1), "unauthorised");
            sign_in("right");
            assert_eq!(draw(&one), 1);
        },
    );
}

#[test]
fn a_race_that_cannot_be_won_is_told_as_such() {
    let (origin, one, _): (Lab, Lab, Lab) = pair("timeout = 3");
    draw(&one);
    origin.write("../origin.git/refs/tabs/shared/steps/step.lock", "");
    assert_eq!(error_kind(&one, &["step", "next"], 3), "contended");
}

#[test]
fn a_push_whose_answer_was_lost_is_settled_by_its_nonce() {
    let (origin, one, rival): (Lab, Lab, Lab) = pair("timeout = \"1m\"");
    type Twist<'a> = Box<dyn FnOnce(Request) + Send + 'a>;
    let late: Mutex<Option<Request>> = Mutex::new(None);
    let twist: Mutex<Option<Twist>> = Mutex::new(None);
    let serve = |request: Request| {
        let twist: Option<Twist> = twist.lock().unwrap().take_if(|_| request.is_push());
        if let Some(late) = late.lock().unwrap().take_if(|_| request.is_push()) {
            late.apply(&origin.home);
        }
        match twist {
            Some(twist) => twist(request),
            None => request.serve(&origin.home),
        }
    };
    let a: Tab = light(&one, "a");
    with_server(
        |stream| Request::read(stream).into_iter().for_each(serve),
        |address| {
            point_at(&one, &format!("http://{address}/origin.git"));
            // It arrived, and others have written since.
            *twist.lock().unwrap() = Some(Box::new(|request| {
                request.apply(&origin.home);
                assert_eq!((draw(&rival), draw(&rival)), (2, 3));
            }));
            assert_eq!(draw(&a), 1);
            // It never arrived, and another took its number.
            *twist.lock().unwrap() = Some(Box::new(|_| assert_eq!(draw(&rival), 4)));
            assert_eq!(draw(&a), 5);
            // It arrives only when it has been given up and tried again.
            *twist.lock().unwrap() = Some(Box::new(|request| {
                request.hang_up();
                *late.lock().unwrap() = Some(request);
            }));
            assert_eq!((draw(&a), draw(&rival)), (6, 7));

            *twist.lock().unwrap() = Some(Box::new(|request| drop(request.apply(&origin.home))));
            assert_eq!(a.json(&["role", "claim", "lead"])["token"], 1);
            *twist.lock().unwrap() = Some(Box::new(|request| drop(request.apply(&origin.home))));
            a.tabs(&["role", "release", "lead"]).ok();
            assert!(twist.lock().unwrap().is_none() && late.lock().unwrap().is_none());
        },
    );
}

#[test]
fn dying_just_after_the_push_repeats_no_number() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("block = 5");
    one.cmd(TABS, &["step", "next"]).kill_at("store.pushed");
    assert_eq!((draw(&one), draw(&two)), (6, 11));
}

#[test]
fn a_tab_can_come_and_go_offline() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (one.enter("a"), light(&two, "b"));
    a.sh("tabs reserve src && tabs role claim lead").ok();
    set_online(&one, false);
    a.tabs(&["leave"]).ok().says("were not told");
    // A new tab of the same name inherits nothing.
    let again: Tab = one.enter("a");
    again.tabs(&["role", "check", "lead"]).exit(3);
    b.tabs(&["reserve", "src"]).exit(4);
    set_online(&one, true);
    one.tabs(&["gc"]).ok();
    b.sh("tabs reserve src && tabs role claim lead").ok();
}

/// Every fault at once: the server is killed twice, every fifth answer is dropped, and two clocks are an hour off.
#[test]
#[ignore = "needs faketime; .ci/run installs it and runs this"]
fn under_every_fault_no_number_repeats_and_no_role_has_two_holders() {
    let (origin, address): (Lab, SocketAddr) = (published(), free_address());
    // Ends the connection once the ref has been written and before that is reported.
    let drop_answer: &str = "#!/bin/sh\n[ $1 = committed ] || exit 0\necho >> writes\n\
                             [ $(($(wc -l < writes) % 5)) = 0 ] && echo >> dropped && kill -9 $PPID\nexit 0\n";
    let mut daemon: Listening = Listening::daemon(&origin.home, address);
    let clones: Vec<Lab> = (0..4).map(|_| member(&format!("git://{address}/origin.git"), "lease = 8")).collect();
    origin.write_executable("../origin.git/hooks/reference-transaction", drop_answer);
    let (numbers, tokens): (Mutex<Vec<u64>>, Mutex<BTreeMap<u64, usize>>) = Default::default();
    let (acting, done): (Mutex<Option<usize>>, AtomicBool) = Default::default();

    let work = |(index, lab): (usize, &Lab)| {
        let tab: Tab = light(lab, "amber");
        let tabs = |arguments: &[&str]| {
            let ran: Ran = off_by(["+1h", "-1h", "+0", "+0"][index], &tab, &[&["--json"], arguments].concat());
            (ran.code == Some(0)).then(|| ran.json())
        };
        while !done.load(Ordering::SeqCst) {
            numbers.lock().unwrap().extend(tabs(&["step", "next"]).and_then(|drawn| drawn["numbers"][0].as_u64()));
            let Some(token) = tabs(&["role", "claim", "lead"]).and_then(|claim| claim["token"].as_u64()) else {
                continue;
            };
            let earlier: Option<usize> = acting.lock().unwrap().replace(index);
            // Two who each held it before and after one moment would both have held it then.
            let holds: bool = tabs(&["role", "check", "lead"]).is_some();
            let later: Option<usize> = acting.lock().unwrap().take_if(|actor| *actor == index);
            assert!(
                !holds || later.is_some(),
                "{index} held the role while another got it; before it came {earlier:?}"
            );
            assert_eq!(*tokens.lock().unwrap().entry(token).or_insert(index), index, "token {token} was given twice");
            tabs(&["role", "release", "lead"]);
        }
    };
    std::thread::scope(|scope| {
        let workers = scope.spawn(|| all_at_once(clones.iter().enumerate(), work));
        let progress = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for round in 1..=3 {
                let is_busy =
                    || numbers.lock().unwrap().len() >= round * 15 && tokens.lock().unwrap().len() >= round * 2;
                wait_until("claims", || workers.is_finished() || is_busy());
                if round < 3 {
                    drop(std::mem::replace(&mut daemon, Listening::daemon(&origin.home, free_address())));
                    // As its administrator would, after a crash.
                    origin.sh("find ../origin.git -name '*.lock' -delete").ok();
                    daemon = Listening::daemon(&origin.home, address);
                }
            }
        }));
        done.store(true, Ordering::SeqCst);
        progress.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
    let numbers: Vec<u64> = numbers.into_inner().unwrap();
    assert_eq!(numbers.iter().collect::<BTreeSet<&u64>>().len(), numbers.len(), "{numbers:?}");
    assert!(origin.read("../origin.git/dropped").lines().count() >= 9);
}

#[test]
fn a_reservation_whose_maker_died_after_the_push_ends_with_its_tab() {
    let (_origin, one, two): (Lab, Lab, Lab) = pair("");
    let (a, b): (Tab, Tab) = (light(&one, "a"), light(&two, "b"));
    a.cmd(TABS, &["reserve", "src"]).kill_at("store.pushed");
    b.tabs(&["reserve", "src"]).exit(4);
    a.tabs(&["leave"]).ok();
    b.tabs(&["reserve", "src"]).ok();
}
