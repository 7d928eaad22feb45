//! The format of `.mcp.lock`: what a project has reviewed of the servers in the files beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use mcpier_protocol::{Json, Listed, Tool};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::StoreError;
use crate::catalog::ServerList;
use crate::config::{Scope, Server};
use crate::store::{at, is_missing, put_in_place};

/// Version 1 lacks `instructions` and `files`. Its readers refuse version 2, whose pins of
/// instructions they would ignore.
const FORMAT_VERSION: u32 = 2;
/// The file of servers that a lockfile is about, unless it names another.
const USUAL_FILE: &str = ".mcp.json";

/// Each map is sorted and starts with the server's name, so that a change reads well in review.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lockfile {
    version: u32,
    /// Each server's tool definitions, by name.
    servers: BTreeMap<String, BTreeMap<String, Value>>,
    /// Each server's instructions. Those of a server that is absent here are not pinned.
    #[serde(default)]
    instructions: BTreeMap<String, String>,
    /// The name of the file that defines a server, where that is not `.mcp.json`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, String>,
}

impl Lockfile {
    /// The lockfile beside the server's file of servers. Personal config files have none.
    pub fn path_for(server: &Server) -> Option<PathBuf> {
        match server.scope {
            Scope::Managed | Scope::Passed | Scope::Project => {
                Some(server.file.as_ref()?.with_file_name(".mcp.lock"))
            }
            Scope::Local | Scope::User => None,
        }
    }

    /// Reads the file, if there is one. Bad content gives [`ErrorKind::InvalidData`].
    pub fn read(path: &Path) -> Result<Option<Self>, StoreError> {
        match Self::parse(path) {
            Ok(lockfile) => Ok(Some(lockfile)),
            Err(error) if is_missing(&error) => Ok(None),
            Err(error) => Err(at(path)(error)),
        }
    }

    fn parse(path: &Path) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let invalid = |message: String| io::Error::new(ErrorKind::InvalidData, message);
        let damaged = |error| invalid(format!("{error}; repair it, or delete it and pin anew"));

        // A checkout could link the name to a device that never ends.
        if !std::fs::metadata(path)?.is_file() {
            return Err(invalid("it is not a file".to_owned()));
        }
        let text = std::fs::read_to_string(path)?;
        let text = text.trim_start_matches('\u{feff}');
        let header: Header = serde_json::from_str(text).map_err(damaged)?;
        if header.version > FORMAT_VERSION {
            return Err(invalid(
                "a newer mcpier wrote it; upgrade this one".to_owned(),
            ));
        }
        serde_json::from_str(text).map_err(damaged)
    }

    /// Replaces the file, or the link that stands in its place, in one step.
    pub fn write(&self, path: &Path) -> Result<(), StoreError> {
        let current = Self {
            version: FORMAT_VERSION,
            ..self.clone()
        };
        let write = || {
            let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
            // Made by `File`, so that it gets the usual mode of a shared file and not a private one.
            let create = |new: &Path| std::fs::File::create_new(new);
            let mut file = tempfile::Builder::new().make_in(folder, create)?;
            writeln!(file, "{}", serde_json::to_string_pretty(&current)?)?;
            file.as_file().sync_all()?;
            put_in_place(file, path)
        };
        write().map_err(at(path))
    }

    /// Pins exactly these tools and instructions for `server`.
    pub fn pin(&mut self, server: &Server, tools: &ServerList<Tool>, instructions: &str) {
        let name = &server.name;
        let definitions = tools
            .iter()
            .map(|tool| (tool.name.clone(), sorted(tool.raw())));
        self.servers.insert(name.clone(), definitions.collect());
        self.instructions
            .insert(name.clone(), instructions.to_owned());
        match file_name(server) {
            file if file == USUAL_FILE => self.files.remove(name),
            file => self.files.insert(name.clone(), file),
        };
    }

    /// Forgets the servers that are gone from the files of `servers`. Other files' pins stay.
    pub fn forget_all_but(&mut self, servers: &[&Server]) {
        let files: BTreeSet<_> = servers.iter().map(|server| file_name(server)).collect();
        let is_gone = |name: &&String| {
            let file = self.files.get(*name).map_or(USUAL_FILE, String::as_str);
            files.contains(file) && servers.iter().all(|server| server.name != **name)
        };
        let gone: Vec<String> = self.servers.keys().filter(is_gone).cloned().collect();
        for name in gone {
            self.servers.remove(&name);
            self.instructions.remove(&name);
            self.files.remove(&name);
        }
    }

    /// Whether `tool` is as it was pinned.
    pub fn has_tool(&self, server: &str, name: &str, definition: &Json) -> bool {
        self.pinned(server, name) == Some(&sorted(definition))
    }

    /// Whether a caller may see these instructions. Those of a server that is new here may not.
    pub fn allows_instructions(&self, server: &str, instructions: &str) -> bool {
        match self.instructions.get(server) {
            Some(pinned) => pinned == instructions,
            None => self.servers.contains_key(server) || instructions.is_empty(),
        }
    }

    /// Every difference between the pins of `server` and what it offers, each as a unified diff.
    pub fn diffs(&self, server: &str, tools: &ServerList<Tool>, instructions: &str) -> Vec<String> {
        let mut names: BTreeSet<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        if let Some(pinned) = self.servers.get(server) {
            names.extend(pinned.keys().map(String::as_str));
        }
        let mut diffs = Vec::new();
        for name in names {
            let definition = tools.get(name).map(|tool| tool.raw());
            diffs.extend(self.tool_diff(server, name, definition));
        }
        if !self.allows_instructions(server, instructions) {
            let pinned = self.instructions.get(server).map_or("", String::as_str);
            let subject = format!("the instructions of {server}");
            diffs.push(diff(
                &subject,
                &format!("{pinned}\n"),
                &format!("{instructions}\n"),
            ));
        }
        diffs
    }

    /// How a tool differs from its pin, if it does. `None` for `definition` means that it is gone.
    pub fn tool_diff(&self, server: &str, name: &str, definition: Option<&Json>) -> Option<String> {
        let pinned = self.pinned(server, name);
        let now = definition.map(sorted);
        if pinned == now.as_ref() {
            return None;
        }
        let text = |tool: Option<&Value>| tool.map_or(String::new(), |tool| format!("{tool:#}\n"));
        let subject = format!("{server}.{name}");
        Some(diff(&subject, &text(pinned), &text(now.as_ref())))
    }

    fn pinned(&self, server: &str, tool: &str) -> Option<&Value> {
        self.servers.get(server)?.get(tool)
    }
}

fn file_name(server: &Server) -> String {
    let name = server.file.as_deref().and_then(Path::file_name);
    name.unwrap_or_default().to_string_lossy().into_owned()
}

fn diff(subject: &str, pinned: &str, now: &str) -> String {
    let labels = (
        &*format!("{subject} (pinned)"),
        &*format!("{subject} (now)"),
    );
    similar::udiff::unified_diff(similar::Algorithm::Myers, pinned, now, 3, Some(labels))
}

fn sorted(definition: &Json) -> Value {
    // A definition that is nested too deeply to parse is pinned as its text.
    let mut value = definition
        .parse()
        .unwrap_or_else(|_| Value::from(definition.text()));
    value.sort_all_objects();
    value
}
