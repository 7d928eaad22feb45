//! `add`, `add-json` and `remove`.

use super::*;

#[test]
fn each_scope_gets_the_entry_that_claude_code_would_write() {
    let sandbox = Sandbox::new();
    run(
        &sandbox,
        "mcp add -e A=b=c -e MINE files -- npx -y server -s user --debug",
    )
    .exits(0);
    run(
        &sandbox,
        "mcp add --scope project --transport sse -H 'X-A: b: c' events https://a.test/sse",
    )
    .exits(0);
    run(
        &sandbox,
        "mcp add docs https://a.test/mcp -s user --client-id me --callback-port 8123",
    )
    .exits(0);
    let files = json!({"type": "stdio", "command": "npx", "args": ["-y", "server", "-s", "user", "--debug"], "env": {"A": "b=c", "MINE": "${MINE}"}});
    let docs = json!({"type": "http", "url": "https://a.test/mcp", "oauth": {"clientId": "me", "callbackPort": 8123}});
    let events = json!({"type": "sse", "url": "https://a.test/sse", "headers": {"X-A": "b: c"}});
    let projects = json!({sandbox.project().to_str().unwrap().replace('\\', "/"): {"mcpServers": {"files": files}}});
    let parse = |file| serde_json::from_str::<Value>(&sandbox.read(file)).unwrap();
    assert_eq!(
        parse("~/.claude.json"),
        json!({"projects": projects, "mcpServers": {"docs": docs}})
    );
    assert_eq!(
        parse(".mcp.json"),
        json!({"mcpServers": {"events": events}})
    );
}

#[test]
fn a_mistake_is_explained_and_saves_nothing() {
    let sandbox = Sandbox::new();
    let cases = [
        (
            "add a.b -- x",
            2,
            "only letters, numbers, hyphens and underscores",
        ),
        ("add workspace -- x", 2, "built-in"),
        ("add -- npx -y server", 2, "the name is missing"),
        ("add a -H 'A: b' -- x", 2, "for a server at a URL"),
        ("add a -e A=b https://a.test", 2, "-e is for"),
        ("add a https://a.test -H Authorization", 2, "'NAME: VALUE'"),
        ("add a https://a.test -H A:b C:d", 2, "once for each header"),
        ("add a -e 'A b' -- x", 2, "NAME=VALUE"),
        ("add a -t ws ws://a.test", 2, "use stdio, http or sse"),
        ("add a -s global -- x", 2, "use local, project or user"),
        ("add a -t http a.test", 1, "start it with https://"),
        (
            "add a https://a.test --client-id me --client-secret",
            2,
            "MCP_CLIENT_SECRET",
        ),
        (
            r#"add-json a '{"command": "x" "args": []}'"#,
            1,
            "missing comma",
        ),
        (
            r#"add-json a '{"command": "x", "args": "y"}'"#,
            1,
            "`args` is a list",
        ),
        ("remove a", 1, "no server named `a`"),
    ];
    for (line, status, message) in cases {
        run(&sandbox, &format!("mcp {line}"))
            .exits(status)
            .says(message);
    }
    assert!(!sandbox.path("~/.claude.json").exists());
}

#[test]
fn pasted_json_is_saved_in_the_common_spelling() {
    let sandbox = Sandbox::new();
    let cases = [
        (
            r#"{"serverUrl": "https://a.test", "note": 1}"#,
            json!({"type": "http", "url": "https://a.test", "note": 1}),
        ),
        (
            r#"{"mcpServers": {"z": {"command": "x", "env": {"V": 3.10},}}} // c"#,
            json!({"command": "x", "env": {"V": "3.10"}}),
        ),
        (r#"{"z": {"command": "x"}}"#, json!({"command": "x"})),
        (
            r#"{"servers": {"z": {"command": "z"}, "a": {"command": "a"}}}"#,
            json!({"command": "a"}),
        ),
    ];
    for (text, saved) in cases {
        sandbox
            .finish(
                &mut sandbox.command(&["mcp", "add-json", "--force", "a", "-"]),
                text,
            )
            .exits(0);
        assert_eq!(get(&sandbox, "a")["entry"], saved);
    }
}

#[test]
fn a_name_in_several_scopes_is_removed_only_from_the_one_named() {
    let sandbox = Sandbox::new();
    run(&sandbox, "mcp add a -- x").exits(0);
    run(&sandbox, "mcp add a -- y").exits(1).says("--force");
    run(&sandbox, "mcp add a -s user -- z")
        .exits(0)
        .says("the local server of that name hides it");
    run(&sandbox, "mcp remove a")
        .exits(1)
        .says("--scope local or --scope user");
    run(&sandbox, "mcp remove a -s project")
        .exits(1)
        .says("no `a` in the project scope");
    run(&sandbox, "mcp remove a -s local")
        .exits(0)
        .says("still a user server");
    assert_eq!(get(&sandbox, "a")["entry"]["command"], "z");
}

#[test]
fn a_secret_stays_out_of_the_shared_file_and_off_the_screen() {
    let sandbox = Sandbox::new();
    let added = run(
        &sandbox,
        "mcp add -s project jira https://a.test -H 'Authorization: Bearer hunter2'",
    )
    .exits(0);
    assert!(
        !added
            .says("export JIRA_TOKEN=")
            .to_string()
            .contains("hunter2")
    );
    assert!(sandbox.read(".mcp.json").contains("Bearer ${JIRA_TOKEN}"));
    run(&sandbox, "mcp add -s project jira https://a.test -H 'Authorization: Bearer public' --force --literal")
        .exits(0);
    assert!(sandbox.read(".mcp.json").contains("Bearer public"));
}

#[cfg(unix)]
#[test]
fn a_client_secret_is_kept_apart_and_goes_with_its_server() {
    let sandbox = Sandbox::new().var("MCP_CLIENT_SECRET", "hunter2");
    let holders = || {
        sandbox
            .finish(
                sandbox
                    .program("grep")
                    .args(["-rl", "hunter2"])
                    .arg(sandbox.root()),
                "",
            )
            .stdout
    };
    run(
        &sandbox,
        "mcp add a http://127.0.0.1:9/mcp --client-id me --client-secret",
    )
    .exits(0);
    assert!(holders().contains("/mcpier/") && !holders().contains(".claude.json"));
    run(&sandbox, "mcp remove a").exits(0);
    assert_eq!(holders(), "");
}

#[test]
fn fifty_adds_at_once_keep_all_fifty() {
    for scope in ["local", "project"] {
        let sandbox = &Sandbox::new();
        std::thread::scope(|threads| {
            for n in 0..50 {
                threads
                    .spawn(move || run(sandbox, &format!("mcp add -s {scope} s{n} -- x")).exits(0));
            }
        });
        let listed = run(sandbox, "mcp list --no-connect --json").exits(0).json();
        assert_eq!(
            listed
                .as_array()
                .unwrap()
                .iter()
                .filter(|server| server["reason"].is_null())
                .count(),
            50
        );
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_old_file_whole() {
    let sandbox = Sandbox::new();
    let before = json!({"history": "x".repeat(100_000), "mcpServers": {"a": {"command": "x"}}});
    sandbox.write("~/.claude.json", &before);
    // A limit on file size fails the write half-way, as a full disk does.
    let mut command = sandbox.program("sh");
    command.args(["-c", "ulimit -f 20; exec \"$0\" mcp add -s user b -- x"]);
    sandbox
        .finish(command.arg(mcpier_testkit::built("mcpier")), "")
        .exits(1)
        .says("which is unchanged");
    assert_eq!(sandbox.read("~/.claude.json"), before.to_string());
}

#[cfg(unix)]
#[test]
fn a_writer_that_is_killed_leaves_a_whole_file_and_the_next_one_clears_its_copy() {
    let sandbox = Sandbox::new();
    let before = json!({"history": "x".repeat(20_000_000), "mcpServers": {}});
    sandbox.write("~/.claude.json", &before);
    let has_copy = || {
        let mut files = std::fs::read_dir(sandbox.home()).unwrap().flatten();
        files.any(|file| {
            file.file_name()
                .to_string_lossy()
                .starts_with(".mcpier.tmp.")
                && file.metadata().is_ok_and(|file| file.len() > 0)
        })
    };
    let add = |name| ["mcp", "add", "-s", "user", name, "--", "x"];
    let mut writer = sandbox.command(&add("a")).spawn().unwrap();
    while !has_copy() && writer.try_wait().unwrap().is_none() {}
    writer.kill().unwrap();
    writer.wait().unwrap();
    let after: Value = serde_json::from_str(&sandbox.read("~/.claude.json")).unwrap();
    assert_eq!(after["history"], before["history"]);

    // The dead writer's lock would be taken over after ten seconds.
    let _ = std::fs::remove_dir(sandbox.path("~/.claude.json.lock"));
    sandbox.run(&add("b")).exits(0);
    assert!(!has_copy());
}
