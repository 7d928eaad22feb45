//! What a gateway's clients may have under way on one server.

use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use mcpier_protocol::{CallerId, Quota, Share, lock};

use super::{Refusal, Subject};

const MIB: usize = 1024 * 1024;
/// A stuck server can hold this many of the gateway's calls, and as many other requests.
const MAX_REQUESTS: usize = 256;
/// One client among several gets half of that, so that the others can still use the server.
const MAX_REQUESTS_PER_CLIENT: usize = MAX_REQUESTS / 2;

pub(super) struct ServerQuotas {
    calls: Arc<Quota>,
    others: Arc<Quota>,
    by_client: Mutex<HashMap<CallerId, Weak<Quota>>>,
}

/// A request's part of its server's quotas, until it is dropped.
pub(super) struct Admission {
    _of_client: Option<Share>,
    _of_server: Share,
}

impl Default for ServerQuotas {
    fn default() -> Self {
        Self {
            calls: Quota::new(MAX_REQUESTS, 32 * MIB),
            others: Quota::new(MAX_REQUESTS, 8 * MIB),
            by_client: Mutex::default(),
        }
    }
}

impl ServerQuotas {
    pub fn calls_under_way(&self) -> usize {
        self.calls.count()
    }

    /// Counts a request of this size, if there is room. `client` is `None` if there is only one.
    pub fn admit(
        &self,
        client: Option<CallerId>,
        subject: &Subject,
        bytes: usize,
    ) -> Result<Admission, Refusal> {
        let of_client = client.map(|client| self.quota_of(client).try_take(bytes));
        let of_server = match subject {
            Subject::Tool(_) => &self.calls,
            _ => &self.others,
        };
        Ok(Admission {
            _of_client: of_client.transpose().map_err(Refusal::OverShare)?,
            _of_server: of_server.try_take(bytes).map_err(Refusal::Overloaded)?,
        })
    }

    fn quota_of(&self, client: CallerId) -> Arc<Quota> {
        let mut all = lock(&self.by_client);
        if let Some(quota) = all.get(&client).and_then(Weak::upgrade) {
            return quota;
        }
        // At most half of these can be in use, so this is rare.
        if all.len() >= 4 * MAX_REQUESTS {
            all.retain(|_, quota| quota.strong_count() > 0);
        }
        let quota = Quota::new(MAX_REQUESTS_PER_CLIENT, 16 * MIB);
        all.insert(client, Arc::downgrade(&quota));
        quota
    }
}
