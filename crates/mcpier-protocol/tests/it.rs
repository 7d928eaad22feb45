//! Framing, under any chunking. Connections are tested through the host, in the `mcpier` crate.

use std::time::Duration;

use mcpier_protocol::jsonrpc::{self, Id, Message};
use mcpier_protocol::lines::{self, Line, LineReader, write_lines};
use mcpier_protocol::server::{Greeting, Outcome, Request, Server, Service, stream};
use mcpier_protocol::{Content, Json, ToolResult};
use serde_json::json;
use tokio::io::AsyncWriteExt;

#[tokio::test]
async fn lines_come_out_as_they_went_in_however_the_stream_is_cut() {
    const LIMIT: usize = 600;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let line = |_| {
            (0..random.usize(1..2 * LIMIT))
                .map(|_| random.u8(b'a'..=b'z'))
                .collect::<Vec<_>>()
        };
        let lines: Vec<_> = (0..8).map(line).collect();
        let (mut writer, reader) = tokio::io::duplex(random.usize(1..2000));
        let bytes = lines.join(&b'\n');
        tokio::spawn(async move { writer.write_all(&bytes).await });

        let mut reader = LineReader::with_limit(reader, LIMIT);
        for line in &lines {
            let ends = || [&line[..256], &line[line.len() - 256..]].concat();
            match reader.next().await.unwrap().unwrap() {
                Line::Whole(read) => assert!(read == line && line.len() <= LIMIT, "seed {seed}"),
                Line::TooLong(read) => assert!(line.len() > LIMIT && read == ends(), "seed {seed}"),
            }
        }
        assert_eq!(reader.next().await.unwrap(), None);
    }
}

#[test]
fn a_result_with_line_breaks_is_sent_on_as_one_line() {
    let result = Json::from_text("{\r\n \"text\": \"a\\nb\"\n}").unwrap();
    let line = String::from_utf8(jsonrpc::response(Some(&Id::Number(1)), Ok(&result))).unwrap();
    assert_eq!(
        line,
        r#"{"jsonrpc":"2.0","id":1,"result":{   "text": "a\nb" }}"#
    );
}

#[test]
fn a_batch_gives_each_of_its_messages() {
    let batch = Message::parse_batch(r#"[{"id":1,"result":null},{"method":"m"}]"#).unwrap();
    assert!(matches!(
        batch[..],
        [
            Message::Response { outcome: Ok(_), .. },
            Message::Notification { .. }
        ]
    ));
}

#[test]
fn structured_content_is_added_unless_a_block_says_the_same() {
    let blocks = |text: &str, structured| {
        let result =
            json!({"content": [{"type": "text", "text": text}], "structuredContent": structured});
        ToolResult::read(&result.into()).into_blocks()
    };
    assert_eq!(blocks("{ \"a\": 1 }", json!({"a": 1})).len(), 1);
    assert_eq!(blocks("plain", json!({"result": "plain"})).len(), 1);
    assert_eq!(
        blocks("Found one", json!({"id": 7}))[1],
        Content::Text(r#"{"id":7}"#.to_owned())
    );
}

/// Answers every request with the same result.
struct Constant(Json);

impl Service for Constant {
    async fn greeting(&self, _request: &Request) -> Greeting {
        unreachable!("the test sends no handshake")
    }

    async fn answer(&self, _request: Request) -> Outcome {
        Ok(self.0.clone())
    }
}

#[tokio::test]
async fn a_client_that_does_not_read_costs_a_bounded_amount_of_memory() {
    const MIB: usize = 1024 * 1024;
    let result = format!(r#"{{"text":"{}"}}"#, "x".repeat(50 * MIB));
    let server = Server::new(Constant(Json::from_text(&result).unwrap()));
    let (mut requests, input) = tokio::io::duplex(4096);
    let (output, queued) = lines::queue(64);
    let input = LineReader::new(input);
    let serving = stream::serve(server, input, output.clone(), Duration::MAX);
    let asking = async {
        let request = |id| format!("{}\n", json!({"id": id, "method": "tools/list"}));
        let batch: String = (0..10).map(request).collect();
        requests.write_all(batch.as_bytes()).await.unwrap();
        while output.unwritten_bytes() < 256 * MIB {
            tokio::task::yield_now().await;
        }
        requests.write_all(request(10).as_bytes()).await.unwrap();
        drop(requests);
    };
    tokio::join!(serving, asking);
    assert!(output.unwritten_bytes() < 301 * MIB);

    drop(output);
    let mut written = Vec::new();
    write_lines(&mut written, queued).await.unwrap();
    let errors = str::from_utf8(&written[300 * MIB..]).unwrap();
    assert_eq!(errors.matches("its answer was dropped").count(), 4);
    assert_eq!(errors.matches("try again").count(), 1);
}
