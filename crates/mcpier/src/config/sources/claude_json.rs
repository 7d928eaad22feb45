//! The parts of `~/.claude.json` that concern us. The rest can run to many megabytes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use super::misplaced;
use super::servers::{Entries, SERVERS};
use crate::config::json::document::{Document, Member, Members, next_name};
use crate::config::places::{Places, is_key_of};
use crate::config::{ConfigError, Diagnostic, Scope};

pub(crate) const DISABLED_SERVERS: &str = "disabledMcpServers";
/// Older versions of Claude Code kept the user's rejections under this key.
const REJECTED_SERVERS: &str = "disabledMcpjsonServers";

#[derive(Default)]
pub(super) struct ClaudeJson {
    pub entries: Entries,
    /// The disabled servers under each key that names this project.
    pub disabled_servers: BTreeMap<String, Vec<String>>,
    /// By the server's name, the enclosing project in which it is disabled.
    pub disabled_in_enclosing: BTreeMap<String, PathBuf>,
    pub rejected: Vec<String>,
}

impl ClaudeJson {
    /// Reads the servers of `scopes`, and the restrictions of this project and those around it.
    pub fn parse(
        document: &Document,
        places: &Places,
        scopes: &[Scope],
    ) -> Result<Self, ConfigError> {
        let TopLevel {
            others: top,
            projects,
        } = document.read()?;
        let mut file = Self::default();
        file.entries.ineffective = misplaced::outside_settings(document, &top, &[]);
        // Of two members with one name, JavaScript keeps the last.
        for project in projects.0.iter().rev() {
            let mut enclosing = places.enclosing_projects.iter();
            if is_key_of(&project.name, &places.main) {
                file.read_own_project(document, project, scopes)?;
            } else if let Some(folder) = enclosing.find(|folder| is_key_of(&project.name, folder)) {
                let members = document.read_part(project.value)?;
                for name in file.read_restrictions(document, &members)? {
                    file.disabled_in_enclosing.insert(name, folder.clone());
                }
            }
        }
        if scopes.contains(&Scope::User) {
            let servers = document.read_member(&top, SERVERS)?;
            file.entries
                .read(document, servers, &[SERVERS], Scope::User)?;
        }
        Ok(file)
    }

    fn read_own_project(
        &mut self,
        document: &Document,
        project: &Member<'_>,
        scopes: &[Scope],
    ) -> Result<(), Diagnostic> {
        let members: Members<'_> = document.read_part(project.value)?;
        if scopes.contains(&Scope::Local) {
            let servers = document.read_member(&members, SERVERS)?;
            let keys = ["projects", &project.name, SERVERS];
            self.entries.read(document, servers, &keys, Scope::Local)?;
        }
        let disabled = self.read_restrictions(document, &members)?;
        self.disabled_servers
            .entry(project.name.clone())
            .or_insert(disabled);
        let honoured = [DISABLED_SERVERS, REJECTED_SERVERS];
        let misplaced = misplaced::outside_settings(document, &members, &honoured);
        self.entries.ineffective.extend(misplaced);
        Ok(())
    }

    /// Notes a project's rejected servers, and returns its disabled ones.
    fn read_restrictions(
        &mut self,
        document: &Document,
        project: &Members<'_>,
    ) -> Result<Vec<String>, Diagnostic> {
        let rejected: Vec<String> = document.read_member(project, REJECTED_SERVERS)?;
        self.rejected.extend(rejected);
        document.read_member(project, DISABLED_SERVERS)
    }
}

/// The file's members. `projects` is nearly all of the text, so it is opened in the same pass.
#[derive(Default)]
struct TopLevel<'a> {
    projects: Members<'a>,
    others: Members<'a>,
}

impl<'de> Deserialize<'de> for TopLevel<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for TopLevel<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, key)) = next_name(&mut map)? {
            if name == "projects" {
                self.projects = map.next_value::<Option<_>>()?.unwrap_or_default();
            } else {
                let value = map.next_value()?;
                self.others.0.push(Member { name, key, value });
            }
        }
        Ok(self)
    }
}
