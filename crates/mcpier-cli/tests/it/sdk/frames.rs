//! The channel as a script would use it.

use mcpier_testkit::model::{Model, Reply};
use mcpier_testkit::{Run, Sandbox, server};
use serde_json::{Value, json};

pub(super) const CHANNEL: [&str; 2] = ["--input-format=stream-json", "--output-format=stream-json"];

pub(super) fn prompt(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content.into()}})
}

pub(super) fn request(id: &str, request: Value) -> Value {
    json!({"type": "control_request", "request_id": id, "request": request})
}

pub(super) fn call(id: &str, tool: &str, arguments: Value) -> Value {
    request(
        id,
        json!({"subtype": "mcp_call_tool", "serverName": "s", "name": tool, "arguments": arguments}),
    )
}

pub(super) fn with_server(script: Value) -> Sandbox {
    Sandbox::new().with_servers(json!({"s": server::stdio(script)}))
}

pub(super) fn lines(frames: &[Value]) -> String {
    frames.iter().map(|frame| format!("{frame}\n")).collect()
}

/// Sends all of `input`, and closes stdin.
pub(super) fn feed(sandbox: &Sandbox, flags: &[&str], input: &str) -> Run {
    sandbox.finish(sandbox.command(&CHANNEL).args(flags), input)
}

fn results(run: &Run) -> Vec<Value> {
    let results = run
        .json_lines()
        .into_iter()
        .filter(|frame| frame["type"] == "result");
    results
        .map(|result| result.get("result").unwrap_or(&result["errors"][0]).clone())
        .collect()
}

pub(super) fn response(run: &Run, id: &str) -> Value {
    let mut responses = run
        .json_lines()
        .into_iter()
        .map(|frame| frame["response"].clone());
    responses
        .find(|response| response["request_id"] == id)
        .unwrap_or_else(|| panic!("no response to {id} in {run}"))
}

#[test]
fn prompts_are_answered_in_order_after_stdin_has_ended() {
    let model = Model::script([Reply::text("first"), Reply::text("second")]);
    let input = format!(
        "\u{feff}{}\r\n\r\n{{\"type\":\"keep_alive\"}}\n{}",
        prompt("one"),
        prompt("two")
    );
    let run = feed(&Sandbox::new().with_model(&model), &[], &input).exits(0);
    assert_eq!(results(&run), ["first", "second"]);
    assert_eq!(model.requests()[1].prompts(), ["one", "two"]);
}

#[cfg(unix)]
#[test]
fn the_example_in_the_docs_runs() {
    let page = include_str!("../../../../../docs/control.md");
    let example = page
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("notes.md", "");
    let example = example.replace(
        "  mcpier ",
        &format!("  '{}' ", mcpier_testkit::built("mcpier").display()),
    );
    let run = sandbox
        .finish(sandbox.program("sh").args(["-c", &example]), "")
        .exits(0);
    assert_eq!(
        response(&run, "1")["response"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .trim(),
        "notes.md"
    );
}

#[test]
fn a_result_passes_through_digit_for_digit() {
    let result = r#"{"content":[],"z":123456789012345678901234567890,"a":0.10000000000000000001}"#;
    let input = lines(&[call("1", "raw", json!({"json": result}))]);
    feed(&with_server(json!({"era": "legacy"})), &[], &input)
        .exits(0)
        .says(result);
}

#[test]
fn a_bad_request_gets_an_error_and_the_next_is_served() {
    let cases = [
        (
            json!({"subtype": "rewind_files"}),
            "does not support the control request rewind_files",
        ),
        (
            json!({"subtype": "mcp_toggle", "serverName": "s"}),
            "`enabled` is missing",
        ),
        (
            json!({"subtype": "mcp_reconnect", "serverName": 1}),
            "`serverName` is wrong",
        ),
        (
            json!({"subtype": "mcp_call_tool", "serverName": "s", "name": "echo", "arguments": []}),
            "must be an object",
        ),
        (
            json!({"subtype": "initialize"}),
            "can only be the first frame",
        ),
    ];
    let mut frames: Vec<_> = cases
        .iter()
        .map(|(members, says)| request(says, members.clone()))
        .collect();
    frames.push(call("good", "count", json!({})));
    let run = feed(&with_server(json!({})), &[], &lines(&frames)).exits(0);
    for (_, says) in cases {
        let response = response(&run, says);
        assert!(
            response["code"] == "invalid" && response["error"].as_str().unwrap().contains(says),
            "{response}"
        );
    }
    assert_eq!(
        response(&run, "good")["response"]["content"][0]["text"],
        "1"
    );
}

#[test]
fn a_bad_line_is_named_and_what_came_before_it_is_finished() {
    let cases = [
        ("hello".to_owned(), "it is no JSON object"),
        (
            json!({"type": "usr"}).to_string(),
            "the type usr is unknown",
        ),
        (json!({"type": "user"}).to_string(), "`message` is missing"),
        (
            prompt(3).to_string(),
            "`content` must be a string or a list of blocks",
        ),
        (
            json!({"type": "user", "shouldQuery": false}).to_string(),
            "mcpier does not support shouldQuery",
        ),
    ];
    for (line, says) in cases {
        let model = Model::script([Reply::text("first")]);
        let run = feed(
            &Sandbox::new().with_model(&model),
            &[],
            &format!("{}\n{line}\n", prompt("one")),
        );
        assert_eq!(
            results(&run.exits(2).says(&format!("line 2 of stdin: {says}"))),
            ["first"]
        );
    }
}

#[test]
fn an_interrupt_right_behind_its_prompt_is_not_lost() {
    let model = Model::answering(|_| Reply::text("never ends").stalled());
    let interrupt = request("1", json!({"subtype": "interrupt", "cancel_queued": true}));
    let run = feed(
        &Sandbox::new().with_model(&model),
        &[],
        &lines(&[prompt("one"), prompt("two"), interrupt]),
    );
    assert_eq!(results(&run), ["interrupted"]);
}

#[test]
fn a_client_that_can_no_longer_answer_permits_nothing() {
    let model = Model::calling("mcp__s__echo", json!({"text": "ran"}));
    let sandbox = with_server(json!({})).with_model(&model);
    let run = feed(
        &sandbox,
        &["--permission-prompt-tool=stdio"],
        &lines(&[prompt("Go")]),
    )
    .exits(0);
    assert!(
        results(&run)[0]
            .as_str()
            .unwrap()
            .contains("refused: the permission callback failed"),
        "{run}"
    );
}

#[test]
fn a_mention_is_read_only_in_a_lone_text_that_the_user_wrote() {
    let block = json!({"type": "text", "text": "@s:test://readme"});
    let mut composed = prompt("@s:test://readme");
    composed["client_composed"] = true.into();
    for (frame, is_read) in [
        (prompt(json!([block])), true),
        (prompt(json!([block, block])), false),
        (composed, false),
    ] {
        let model = Model::script([Reply::text("ok")]);
        feed(
            &with_server(json!({})).with_model(&model),
            &[],
            &lines(&[frame]),
        )
        .exits(0);
        assert_eq!(
            model.requests()[0]
                .text
                .contains("The text of test://readme"),
            is_read
        );
    }
}

#[test]
fn a_mode_that_the_settings_forbid_is_refused() {
    let settings = json!({"permissions": {"disableBypassPermissionsMode": "disable"}}).to_string();
    let input = lines(&[request(
        "1",
        json!({"subtype": "set_permission_mode", "mode": "bypassPermissions"}),
    )]);
    assert_eq!(
        response(
            &feed(&Sandbox::new(), &["--settings", &settings], &input),
            "1"
        )["code"],
        "refused"
    );
}

#[test]
fn allowing_the_tool_for_skills_is_refused_by_name() {
    feed(&Sandbox::new(), &["--allowedTools=Read,Skill"], "")
        .exits(2)
        .says("mcpier does not support skills");
}

#[test]
fn unsupported_flags_are_refused_by_name_in_print_mode_too() {
    let run = Sandbox::new().run(&[
        "-p",
        "Go",
        "--effort",
        "low",
        "--add-dir",
        "a",
        "--add-dir",
        "b",
    ]);
    run.exits(2)
        .says("mcpier does not support --add-dir, --effort");
}

#[cfg(unix)]
mod ending {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Child, Stdio};

    use mcpier_testkit::{eventually, is_running};

    use super::*;

    fn start(sandbox: &Sandbox, frames: &[Value]) -> Child {
        let mut child = sandbox
            .command(&CHANNEL)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(lines(frames).as_bytes())
            .unwrap();
        child
    }

    #[test]
    fn everything_ends_with_a_client_that_had_already_closed_stdin() {
        let sandbox = with_server(json!({"linger": true}));
        let mut child = start(
            &sandbox,
            &[call("1", "pid", json!({})), call("2", "hang", json!({}))],
        );
        drop(child.stdin.take());
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let answer: Value = serde_json::from_str(&line).unwrap();
        let server = answer["response"]["response"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        eventually("the server ended", || !is_running(server));
    }

    #[test]
    fn a_signal_ends_it_even_if_the_client_has_stopped_reading() {
        let sandbox = with_server(json!({}));
        let mut child = start(&sandbox, &[call("1", "big", json!({"bytes": 4_000_000}))]);
        BufReader::new(child.stdout.as_mut().unwrap())
            .fill_buf()
            .unwrap();
        let _stdin = child.stdin.take();
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn compact_leaves_a_summary_and_clear_leaves_nothing() {
    let model = Model::script(["one", "a summary", "two", "three"].map(Reply::text));
    let prompts = [
        "First",
        "/compact keep the names",
        "Second",
        "/clear",
        "Third",
    ]
    .map(prompt);
    let run = feed(&Sandbox::new().with_model(&model), &[], &lines(&prompts));
    assert_eq!(results(&run), ["one", "", "two", "", "three"]);

    let requests = model.requests();
    assert!(requests[1].prompts()[1].ends_with("keep the names"));
    assert!(requests[2].text.contains("a summary") && !requests[2].text.contains("First"));
    assert_eq!(requests[3].prompts(), ["Third"]);
    let frames = run.json_lines();
    assert!(
        frames
            .iter()
            .any(|frame| frame["subtype"] == "compact_boundary")
    );
    assert_ne!(
        frames[0]["session_id"],
        frames.last().unwrap()["session_id"]
    );
}

#[test]
fn a_clients_own_call_after_clear_is_audited_under_the_new_conversation() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let model = Model::script([]);
    let sandbox = with_server(json!({})).with_model(&model);
    let mut command = sandbox.command(&CHANNEL);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let output = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut frames = output.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());

    writeln!(input, "{}", prompt("/clear")).unwrap();
    let result = frames.find(|frame| frame["type"] == "result").unwrap();
    writeln!(input, "{}", call("1", "count", json!({}))).unwrap();
    drop(input);
    assert!(child.wait().unwrap().success());
    let record = sandbox.run(&["logs"]).json_lines().remove(0);
    assert_eq!(record["conversation"], result["session_id"]);
}
