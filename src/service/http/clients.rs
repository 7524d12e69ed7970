//! Who counts as one client, and how much of something each holds.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex},
};

use hashbrown::HashMap;

use crate::service::lock;

/// One IPv4 address, or one IPv6 network of 64 bits, in which a host can take any number of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Client(pub u64);

impl From<IpAddr> for Client {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
        })
    }
}

/// Something that clients share, such as memory or connections. Its last eighth is kept for clients that hold no more
/// than that, so one client cannot keep out the others.
#[derive(Clone)]
pub(super) struct Quota {
    limit: usize,
    holdings: Arc<Mutex<Holdings>>,
}

#[derive(Default)]
struct Holdings {
    total: usize,
    by_client: HashMap<Client, usize>,
}

/// A part of a [`Quota`], returned when dropped.
pub(super) struct Holding {
    quota: Quota,
    client: Client,
    amount: usize,
}

impl Quota {
    pub fn new(limit: usize) -> Self {
        Self { limit, holdings: Arc::default() }
    }

    /// A holding of nothing yet.
    pub fn open(&self, client: Client) -> Holding {
        Holding { quota: self.clone(), client, amount: 0 }
    }

    fn has_room(&self, holdings: &Holdings, client: Client, more: usize) -> bool {
        let reserve = self.limit / 8;
        let own = holdings.by_client.get(&client).copied().unwrap_or(0) + more;
        holdings.total + more <= if own <= reserve { self.limit } else { self.limit - reserve }
    }
}

impl Holding {
    /// Whether it could grow to `amount` now.
    pub fn could_hold(&self, amount: usize) -> bool {
        amount <= self.amount || self.quota.has_room(&lock(&self.quota.holdings), self.client, amount - self.amount)
    }

    /// Grows or shrinks to `amount`, unless there is no room for that.
    #[must_use]
    pub fn try_set(&mut self, amount: usize) -> bool {
        self.change(amount, true)
    }

    /// Grows or shrinks to `amount`, even past the limit. For what is in use already.
    pub fn set(&mut self, amount: usize) {
        self.change(amount, false);
    }

    fn change(&mut self, amount: usize, within_limit: bool) -> bool {
        if amount == self.amount {
            return true;
        }
        let mut holdings = lock(&self.quota.holdings);
        if within_limit && amount > self.amount && !self.quota.has_room(&holdings, self.client, amount - self.amount) {
            return false;
        }
        holdings.total = holdings.total - self.amount + amount;
        let own = holdings.by_client.remove(&self.client).unwrap_or(0) - self.amount + amount;
        if own > 0 {
            holdings.by_client.insert(self.client, own);
        }
        self.amount = amount;
        true
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_client_cannot_take_the_last_eighth() {
        let quota = Quota::new(80);
        let [mut greedy, mut greedy_again, mut other] = [1, 1, 2].map(|client| quota.open(Client(client)));
        assert!(!greedy.try_set(71) && greedy.try_set(70) && !greedy_again.try_set(1));
        assert!(!other.try_set(11) && other.try_set(10));
        drop(greedy);
        assert!(other.try_set(70));
    }

    #[test]
    fn a_host_is_one_client_whichever_of_its_addresses_it_uses() {
        let client = |address: &str| Client::from(address.parse::<IpAddr>().unwrap());
        assert_eq!(client("2001:db8::1"), client("2001:db8::ffff:2"));
        assert_ne!(client("2001:db8::1"), client("2001:db8:0:1::1"));
        assert_eq!(client("192.0.2.1"), client("::ffff:192.0.2.1"));
        assert_ne!(client("::ffff:192.0.2.1"), client("::ffff:192.0.2.2"));
    }
}
