//! The control channel of `--input-format stream-json`, on which the SDKs drive us.
//!
//! Each line is a JSON frame. The client sends prompts and gets each turn's messages, and either
//! side may send the other a request at any time. `docs/control.md` lists the frames.

mod approval;
mod bridge;
mod channel;
mod flags;
mod handler;
mod hooks;
mod inbox;
mod peer;
mod pending;
mod setup;
mod tasks;
mod wire;

use std::io;
use std::time::Duration;

use anyhow::Context as _;
use mcpier::protocol::Json;
use mcpier::protocol::lines::{self, write_lines};
use tokio_util::sync::CancellationToken;

pub use self::flags::Flags;
use self::inbox::Inbox;
use self::peer::Peer;
use self::setup::Setup;
use self::wire::frames::Frame;
use self::wire::from_client::{Initialize, InitializeResponse};
use crate::agent_flags::AgentFlags;
use crate::context::Context;
use crate::failure::{Failure, Status};
use crate::report::warnings;

/// How many frames may be queued for a client that is not reading. After that, senders wait.
const QUEUE_LENGTH: usize = 256;
/// How long a stop waits for the client to take our last frames.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn run(context: &Context, agent: &AgentFlags, flags: Flags) -> anyhow::Result<()> {
    let _modes = crate::streams::save_modes();
    let (queue, queued) = lines::queue(QUEUE_LENGTH);
    let peer = Peer::new(queue);
    let stop = CancellationToken::new();
    let serving = async {
        let outcome = serve(
            Setup {
                context,
                agent,
                flags,
                peer: peer.clone(),
            },
            &stop,
        )
        .await;
        peer.hang_up();
        outcome
    };
    let writing = async {
        let written = write_lines(crate::streams::output(), queued).await;
        if written.is_err() {
            stop.cancel();
        }
        written.context("cannot write to stdout")
    };
    let termination = crate::signals::termination()?;
    let stopping = async {
        tokio::select! {
            () = termination => stop.cancel(),
            Ok(()) = stdout_closed() => stop.cancel(),
            () = stop.cancelled() => {}
        }
        tokio::time::sleep(FLUSH_TIMEOUT).await;
    };
    tokio::select! {
        (outcome, written) = async { tokio::join!(serving, writing) } => written.and(outcome),
        () = stopping => Err(Failure::quiet(Status::Interrupted).into()),
    }
}

/// Nothing is loaded before the first frame, since `initialize` adds to the command line.
async fn serve(setup: Setup<'_>, stop: &CancellationToken) -> anyhow::Result<()> {
    let mut inbox = Inbox::new();
    let (channel, conversation) = match inbox.next().await? {
        Some(Frame::Request { id, request }) if request.is_initialize() => {
            let started = match request.parse_initialize() {
                Ok(request) => setup.start(&request),
                Err(error) => Err(error.into()),
            };
            let response = Json::of(&InitializeResponse::default());
            setup
                .peer
                .respond(&id, started.as_ref().map(|_| &response))
                .await;
            started?
        }
        first => {
            inbox.put_back(first);
            setup.start(&Initialize::default())?
        }
    };
    let host = conversation.controls().session().host().clone();
    warnings::show_until_shutdown(&host, channel.run(conversation, inbox, stop)).await
}

/// Notices, without a write, that the client has died. A client may close our stdin and read on.
#[cfg(unix)]
async fn stdout_closed() -> io::Result<()> {
    use std::os::fd::AsFd;

    // Stdout is only polled here, so it may be blocking or a socket. A file gives an error.
    let stdout = tokio::net::unix::pipe::Sender::from_owned_fd_unchecked(
        io::stdout().as_fd().try_clone_to_owned()?,
    )?;
    while !stdout
        .ready(tokio::io::Interest::WRITABLE)
        .await?
        .is_write_closed()
    {
        // Returning `WouldBlock` clears Tokio's readiness flag.
        let _ = stdout.try_io(|| io::Result::<()>::Err(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}

#[cfg(not(unix))]
async fn stdout_closed() -> io::Result<()> {
    std::future::pending().await
}
