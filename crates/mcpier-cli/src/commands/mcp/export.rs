//! `mcpier mcp export`.

use std::io::{self, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcpier::config::Server;
use mcpier::interchange::{App, Secrets};
use mcpier::text::{printable_json, printable_line};

use crate::context::Context;
use crate::output;
use crate::report::diagnostics::failure;
use crate::report::toml::printable_toml;

/// Print your servers as another MCP host's config
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcpier mcp export codex
  mcpier mcp export vscode everything
  mcpier mcp export claude-desktop --gateway")]
pub struct Args {
    /// Whose format to print
    #[arg(value_parser = PossibleValuesParser::new(App::ALL.map(App::name)).try_map(parse_app))]
    host: App,
    /// The servers to export [default: all that may start]
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    /// Print one entry that runs `mcpier serve`, which offers all of them under your rules
    #[arg(long, conflicts_with_all = ["servers", "literal"])]
    gateway: bool,
    /// Print secrets that are written in an entry, instead of variables in their place
    #[arg(long)]
    literal: bool,
}

fn parse_app(name: String) -> Result<App, &'static str> {
    App::named(&name).ok_or("no such host")
}

impl Args {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let config = context.config()?;
        let text = if self.gateway {
            // A desktop application does not get the shell's PATH.
            self.host.gateway(&config, &std::env::current_exe()?)
        } else {
            let servers: Vec<&Server> = if self.servers.is_empty() {
                config.servers().iter().collect()
            } else {
                let named = self.servers.iter().map(|name| config.find(name));
                named.collect::<Result<_, _>>().map_err(failure)?
            };
            let secrets = if self.literal {
                Secrets::Keep
            } else {
                Secrets::Replace
            };
            let export = self.host.export(&config, &servers, secrets);
            for (name, note) in &export.notes {
                output::warning(printable_line(&format!("{name}: {note}")));
            }
            if !export.notes.is_empty() {
                output::hint(
                    "--gateway prints one entry that offers every server under your rules",
                );
            }
            export.text
        };
        let text = match self.host {
            App::Codex => printable_toml(&text),
            _ => printable_json(&text).into_owned(),
        };
        io::stdout().write_all(text.as_bytes())?;
        output::hint(format!(
            "merge this into {}",
            self.host.user_files(&context.environment)[0].display()
        ));
        Ok(())
    }
}
