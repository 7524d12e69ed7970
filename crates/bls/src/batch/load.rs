//! How much is waiting, and whether there is room for more.

use std::collections::BTreeMap;

use super::Order;

/// The sizes of the inputs that no batch has taken yet.
#[derive(Default)]
pub(super) struct Load {
    total: usize,
    clients: BTreeMap<u64, ClientLoad>,
}

#[derive(Default)]
struct ClientLoad {
    total: usize,
    requests: Vec<usize>,
}

impl Load {
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn add(&mut self, client: u64, size: usize) {
        self.total = self.total.saturating_add(size);
        let load = self.clients.entry(client).or_default();
        load.total = load.total.saturating_add(size);
        load.requests.push(size);
    }

    /// Whether less than `limit` would be taken from others before the last input of a new request.
    pub fn has_room(&self, order: Order, limit: usize, client: u64, size: usize) -> bool {
        if self.total < limit.max(1) {
            return true;
        }
        let own = self.clients.get(&client).map_or(&[][..], |load| &load.requests);
        // Each request counts for at least 1. Asking that first keeps refusals cheap under a flood of small requests.
        if order == Order::Arrival || own.len() >= limit {
            return false;
        }
        // With equal shares, nobody is served more than the new request is before it ends.
        let own_ahead = own.iter().map(|other| size.min(*other)).fold(0, usize::saturating_add);
        let client_served = own_ahead.saturating_add(size);
        let mut ahead = own_ahead;
        for (other, load) in &self.clients {
            if *other != client {
                ahead = ahead.saturating_add(load.total.min(client_served));
            }
        }
        ahead < limit
    }
}
