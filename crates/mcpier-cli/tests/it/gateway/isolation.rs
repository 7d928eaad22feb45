//! Each client and each server keeps to its share, and sees nothing that another has sent.

use std::io::Read;

use super::clients::{Reply, plain_call, send};
use super::*;

const MIB: usize = 1024 * 1024;

fn legacy(method: &str, params: Value) -> Value {
    Era::Legacy.request(1, method, params, &json!({}))
}

fn health(gateway: &Listening) -> u16 {
    send(&gateway.address, "GET /healthz", &[], "")
        .reply()
        .status
}

fn assert_takes_calls(gateway: &Listening, server: &str) {
    let call = plain_call(&format!("{server}__echo"), json!({"text": "here"}));
    assert_eq!(text(&gateway.post(&[], call).json()), "here");
    assert_eq!(health(gateway), 200);
}

fn wait_for(sandbox: &Sandbox, server: &str, method: &str, count: usize) {
    eventually("the server has them all", || {
        recorded(&sandbox.path(server), method).len() == count
    });
}

#[test]
fn one_client_gets_half_of_a_server_and_keeps_the_use_of_the_others() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let session = gateway.initialize();
    let greedy = [("mcp-session-id", session.as_str())];
    let _held = gateway.post(
        &greedy,
        json!(vec![plain_call("old__hang", json!({})); 128]),
    );
    wait_for(&sandbox, "old", "tools/call", 128);

    let call = |name| {
        gateway
            .post(&greedy, plain_call(name, json!({"text": "here"})))
            .json()
    };
    assert!(text(&call("old__echo")).contains("this client has 128 requests under way"));
    assert_eq!(text(&call("new__echo")), "here");
    assert_takes_calls(&gateway, "old");
}

#[test]
fn a_full_client_is_refused_alone_and_a_full_gateway_is_unhealthy() {
    let sandbox = both_eras();
    set_rules(&sandbox, json!({"ask": ["mcp__old"]}));
    let gateway = Listening::start(&sandbox, &[]);
    // Calls that wait for permission hold no server, so only the gateway's own quotas limit them.
    let fill = |session: &str| {
        let batch = json!(vec![plain_call("old__pid", json!({})); 512]);
        gateway.post(&[("mcp-session-id", session)], batch)
    };
    let ping =
        |session: &str| gateway.post(&[("mcp-session-id", session)], legacy("ping", json!({})));
    let sessions = [(); 5].map(|()| gateway.initialize());
    let mut held = vec![fill(&sessions[0])];
    assert_eq!(ping(&sessions[0]).status, 429);
    assert_takes_calls(&gateway, "new");

    held.extend(sessions[1..4].iter().map(|session| fill(session)));
    assert_eq!(ping(&sessions[4]).status, 503);
    assert_eq!(health(&gateway), 503);
    drop(held);
    eventually("the gateway has recovered", || health(&gateway) == 200);
}

#[test]
fn idle_streams_and_reads_of_a_hung_server_leave_room_for_calls() {
    let sandbox = Sandbox::new();
    let hung = stdio(json!({"stalls": ["resources/read"], "record": sandbox.path("hung")}));
    let sandbox = sandbox.with_servers(json!({"hung": hung}));
    let gateway = Listening::start(&sandbox, &[]);
    let filter = json!({"notifications": {"toolsListChanged": true}});
    let listen = Era::Modern.request(1, "subscriptions/listen", filter, &json!({}));
    let headers = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "subscriptions/listen"),
    ];
    let read = legacy("resources/read", json!({"uri": "test://readme"}));

    let mut held: Vec<Reply> = Vec::new();
    for _ in 0..4 {
        held.push(gateway.post(&headers, json!(vec![&listen; 512])));
        held.push(gateway.post(&[], json!(vec![&read; 256])));
    }
    wait_for(&sandbox, "hung", "resources/read", 256);
    assert_eq!(gateway.post(&headers, listen).status, 503);
    assert_takes_calls(&gateway, "hung");
}

#[test]
fn large_calls_to_a_hung_server_are_limited_by_their_bytes() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let large = |name| plain_call(name, json!({"text": "x".repeat(12 * MIB)})).to_string();
    let _held = [(); 2].map(|()| send(&gateway.address, "POST /mcp", &[], &large("old__hang")));
    eventually("both calls are under way", || {
        let metrics = send(&gateway.address, "GET /metrics", &[], "")
            .reply()
            .text();
        metrics.contains(r#"in_flight{server="old"} 2"#)
    });
    let refusal = gateway.post(&[], large("old__hang")).json();
    assert!(text(&refusal).contains("the limit is 32 MiB"), "{refusal}");
    assert_takes_calls(&gateway, "old");
}

#[test]
fn clients_that_never_read_their_answers_are_dropped_past_the_budget() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let call = plain_call("old__big", json!({"bytes": 40 * MIB}));
    let replies = [(); 3].map(|()| gateway.post(&[], &call));
    assert_takes_calls(&gateway, "old");
    let is_whole = replies.map(|reply| reply.text().len() > 40 * MIB);
    assert_eq!(is_whole, [false, true, true]);
}

#[test]
fn clients_that_send_half_of_a_body_are_dropped_past_the_budget() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let headers = [("content-length", "16000000")];
    let most = " ".repeat(15 * MIB);
    let mut senders = [(); 12].map(|()| send(&gateway.address, "POST /mcp", &headers, &most));
    let mut answer = Vec::new();
    // The connection ends or is reset. A body that merely timed out would have an answer.
    let _ = senders[0].0.read_to_end(&mut answer);
    assert!(answer.is_empty());
    assert_eq!(health(&gateway), 200);
}

#[test]
fn a_name_past_the_limit_is_refused_before_it_is_looked_up() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let name = format!("old__{}", "x".repeat(4 * MIB));
    let reply = gateway.post(&[], plain_call(&name, json!({})));
    assert_eq!(reply.status, 400);
    assert!(reply.text().contains("longer than the limit"));
    assert!(!sandbox.path("old").exists());
}

#[test]
fn a_subscription_ends_at_its_server_with_its_last_holder() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &["--server", "old"]);
    let sessions = [(); 2].map(|()| gateway.initialize());
    let [first, second] = sessions
        .each_ref()
        .map(|id| [("mcp-session-id", id.as_str())]);
    let readme = json!({"uri": "test://readme"});
    for session in [&first, &second] {
        gateway
            .post(session, legacy("resources/subscribe", readme.clone()))
            .json();
    }
    gateway
        .post(&first, legacy("resources/unsubscribe", readme))
        .json();
    gateway.post(&first, plain_call("pid", json!({}))).json();
    assert!(recorded(&sandbox.path("old"), "resources/unsubscribe").is_empty());

    send(&gateway.address, "DELETE /mcp", &second, "").reply();
    wait_for(&sandbox, "old", "resources/unsubscribe", 1);
    assert_eq!(
        recorded(&sandbox.path("old"), "resources/subscribe").len(),
        1
    );
}

#[test]
fn a_servers_stderr_is_for_the_operator_and_not_for_one_client_among_several() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let crash = plain_call("old__crash", json!({"stderr": "another client's data"}));
    let answer = gateway.post(&[], crash).json();
    assert!(
        text(&answer).contains("may or may not have run"),
        "{answer}"
    );
    assert!(!text(&answer).contains("client's data"), "{answer}");
    assert!(
        gateway
            .stderr
            .iter()
            .any(|line| line.contains("client's data"))
    );
}

#[test]
fn a_line_past_the_limit_fails_its_own_request() {
    let sandbox = both_eras();
    let mut client = Piped::start(&sandbox, Era::Legacy, &[]);
    let text = "x".repeat(64 * MIB);
    client.send(format!(
        r#"{{"method":"tools/call","params":{{"name":"{text}"}},"jsonrpc":"2.0","id":77}}"#
    ));
    let answer = client.receive();
    assert_eq!(answer["id"], 77, "{answer}");
}

#[test]
fn a_stderr_that_nobody_reads_holds_up_no_call() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let noise = format!("{}\n", "x".repeat(200)).repeat(500);
    let server = stdio(json!({"stderr": noise}));
    let sandbox = Sandbox::new().with_servers(json!({"a": server, "b": server}));
    let mut command = sandbox.command(&["serve", "--debug"]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut gateway = clients::Running(command.spawn().unwrap());
    let mut stdin = gateway.0.stdin.take().unwrap();
    let mut lines = BufReader::new(gateway.0.stdout.take().unwrap()).lines();
    for name in ["a__echo", "b__echo"].repeat(500) {
        let params = json!({"name": name, "arguments": {"text": "here"}});
        let call = Era::Modern.request(1, "tools/call", params, &json!({}));
        writeln!(stdin, "{call}").unwrap();
        assert!(lines.next().unwrap().unwrap().contains("here"));
    }
}

#[test]
fn a_question_takes_its_answer_only_from_the_session_that_was_asked() {
    let sandbox = both_eras();
    let gateway = Listening::start(&sandbox, &[]);
    let sessions = [(); 2].map(|()| gateway.initialize());
    let [asked, other] = sessions
        .each_ref()
        .map(|id| [("mcp-session-id", id.as_str())]);
    let mut call = gateway.post(&asked, plain_call("old__ask", json!({})));
    let question = call.event().unwrap();
    let answer = |name| {
        let result = json!({"action": "accept", "content": {"name": name}});
        json!({"jsonrpc": "2.0", "id": question["id"], "result": result})
    };
    gateway.post(&other, answer("Eve"));
    gateway.post(&[], answer("Nobody"));
    gateway.post(&asked, answer("Ada"));
    assert!(text(&call.event().unwrap()).contains("Ada"));
}
