use super::*;

#[test]
fn a_mention_attaches_its_resource() {
    let model = parrot();
    let run = sandbox(&model)
        .run(&[
            "-p",
            "Compare @s:test://readme with @s:test://logo, says me@s:x.",
        ])
        .exits(0);
    assert!(run.stdout.contains("The text of test://readme"));
    let content = model.requests().remove(0).body["messages"][0]["content"].take();
    assert_eq!(
        content.as_array().unwrap().last().unwrap()["source"]["media_type"],
        "image/png"
    );
}

#[test]
fn piped_text_is_the_prompt_or_follows_it_and_its_mentions_stay_text() {
    let model = parrot();
    let sandbox = sandbox(&model);
    let piped = |args: &[&str], text| {
        sandbox
            .finish(&mut sandbox.command(args), text)
            .exits(0)
            .stdout
    };
    assert_eq!(
        piped(&["-p"], "See @s:test://readme"),
        "See @s:test://readme\n"
    );
    assert_eq!(
        piped(&["-p", "Sum up:"], "/mcp__s__greet Ada"),
        "Sum up:\n/mcp__s__greet Ada\n"
    );
}

#[test]
fn a_slash_command_runs_a_servers_prompt() {
    let model = parrot();
    let run = sandbox(&model)
        .run(&["-p", r#"/mcp__s__greet "Ada Lovelace" very warmly"#])
        .exits(0);
    assert_eq!(run.stdout, "Greet Ada Lovelace very warmly\n");
}

#[test]
fn a_reference_that_fails_costs_no_tokens() {
    let model = parrot();
    let sandbox = sandbox(&model);
    sandbox
        .run(&["-p", "Read @s:test://nothing"])
        .exits(1)
        .says("cannot use @s:test://nothing")
        .says("not found");
    sandbox
        .run(&["-p", "/mcp__s__greet"])
        .exits(1)
        .says("the argument name is missing");
    sandbox
        .run(&["-p", "/mcp__s__great Ada"])
        .exits(1)
        .says("did you mean /mcp__s__greet?");
    assert!(model.requests().is_empty());
}

#[test]
fn the_model_lists_and_reads_resources_unless_a_rule_hides_those_tools() {
    let read = json!({"server": "s", "uri": "test://notes/7"});
    let calls = Reply::call("ListMcpResourcesTool", "{}").and_call("ReadMcpResourceTool", read);
    let model = Model::script([
        calls.clone(),
        Reply::text("Done."),
        calls,
        Reply::text("Done."),
    ]);
    let sandbox = sandbox(&model);
    sandbox.run(&["-p", "Go"]).exits(0);
    sandbox
        .run(&["-p", "Go", "--disallowedTools", "ReadMcpResourceTool"])
        .exits(0);

    let [listed, text] = model.requests()[1].results().try_into().unwrap();
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(
        [
            &listed[0]["uri"],
            &listed[2]["uriTemplate"],
            &listed[2]["server"]
        ],
        ["test://readme", "test://notes/{id}", "s"]
    );
    assert!(text.ends_with("The text of test://notes/7"));
    assert!(model.requests()[3].results()[1].starts_with("No tool named"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_conversation_is_kept_for_thirty_days() {
    let model = parrot();
    let sandbox = sandbox(&model);
    let ids = [29, 31].map(|days| {
        (
            days,
            go(&sandbox, &["--output-format", "json"]).json()["session_id"].take(),
        )
    });
    let folder = std::fs::read_dir(sandbox.path("~/.local/state/mcpier/conversations"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    for (days, id) in &ids {
        let file = folder
            .path()
            .join(format!("{}.jsonl", id.as_str().unwrap()));
        let age = std::time::Duration::from_secs(days * 24 * 60 * 60);
        let file = std::fs::File::open(file).unwrap();
        file.set_modified(std::time::SystemTime::now() - age)
            .unwrap();
    }
    go(&sandbox, &[]).exits(0);
    assert_eq!(
        ids.map(|(_, id)| go(&sandbox, &["--resume", id.as_str().unwrap()]).status),
        [0, 1]
    );
}

#[test]
fn a_conversation_is_continued_or_resumed_only_if_it_was_saved() {
    let model = parrot();
    let sandbox = sandbox(&model);
    sandbox
        .run(&["-p", "Secret", "--no-session-persistence"])
        .exits(0);
    sandbox
        .run(&["-p", "Two", "--continue"])
        .exits(1)
        .says("no saved conversation");

    let first = sandbox
        .run(&["-p", "One", "--output-format", "json"])
        .json();
    assert_eq!(sandbox.run(&["-p", "Two", "-c"]).stdout, "One | Two\n");
    assert_eq!(sandbox.run(&["-p", "Other"]).stdout, "Other\n");
    let id = first["session_id"].as_str().unwrap();
    let resumed = sandbox
        .run(&["-p", "Three", "--resume", id, "--output-format", "json"])
        .json();
    assert_eq!(
        [&resumed["result"], &resumed["session_id"]],
        ["One | Two | Three", id]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_command_in_a_pipeline_is_waited_for_and_an_idle_parent_is_not() {
    let model = parrot();
    let sandbox = sandbox(&model);
    let pipeline =
        r#"(until grep -qs Waiting said; do sleep 0.1; done; echo late) | "$0" -p Go 2> said"#;
    let mut shell = sandbox.program("sh");
    shell
        .args(["-c", pipeline])
        .arg(mcpier_testkit::built("mcpier"));
    sandbox.finish(&mut shell, "").exits(0).says("late");

    let (reader, _kept_open) = std::io::pipe().unwrap();
    assert_eq!(
        sandbox
            .command(&["-p", "Go"])
            .stdin(reader)
            .output()
            .unwrap()
            .stdout,
        b"Go\n"
    );
}

#[test]
fn a_denied_servers_prompt_is_refused_and_audited() {
    let model = parrot();
    let sandbox = sandbox(&model);
    sandbox
        .run(&["-p", "/mcp__s__greet Ada", "--disallowedTools", "mcp__s"])
        .exits(1);
    let records = sandbox.run(&["logs"]).json_lines();
    assert_eq!(records.len(), 1);
    assert_eq!(
        [&records[0]["prompt"], &records[0]["outcome"]],
        ["greet", "refused"]
    );
}
