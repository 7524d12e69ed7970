//! Divides a batch among the requests that want a part of it.

use std::collections::BTreeMap;

use super::Order;

/// What one request asks of a batch.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub client: u64,
    pub size: usize,
}

/// The share of each demand. They add up to at most `limit`, and where that leaves some nothing, the earlier win.
pub(super) fn divide(order: Order, limit: usize, demands: &[Demand]) -> Vec<usize> {
    let sizes: Vec<_> = demands.iter().map(|demand| demand.size).collect();
    match order {
        _ if total(&sizes) <= limit => sizes,
        Order::Arrival => first_come(limit, &sizes),
        Order::Fair => by_client(limit, demands),
    }
}

fn total(sizes: &[usize]) -> usize {
    sizes.iter().copied().fold(0, usize::saturating_add)
}

fn first_come(mut left: usize, sizes: &[usize]) -> Vec<usize> {
    let mut shares = Vec::with_capacity(sizes.len());
    for &size in sizes {
        let share = size.min(left);
        left -= share;
        shares.push(share);
    }
    shares
}

/// One client's demands: their places among all, and their sizes.
#[derive(Default)]
struct Client {
    places: Vec<usize>,
    sizes: Vec<usize>,
}

fn by_client(limit: usize, demands: &[Demand]) -> Vec<usize> {
    let mut clients = BTreeMap::<u64, Client>::new();
    for (place, demand) in demands.iter().enumerate().filter(|(_, demand)| demand.size > 0) {
        let client = clients.entry(demand.client).or_default();
        client.places.push(place);
        client.sizes.push(demand.size);
    }
    let mut clients: Vec<_> = clients.into_values().collect();
    clients.sort_by_key(|client| client.places[0]);

    let totals: Vec<_> = clients.iter().map(|client| total(&client.sizes)).collect();
    let mut shares = vec![0; demands.len()];
    for (client, client_share) in clients.iter().zip(equally(limit, &totals)) {
        for (&place, share) in client.places.iter().zip(equally(client_share, &client.sizes)) {
            shares[place] = share;
        }
    }
    shares
}

/// Equal shares for sizes that are not 0, where what a small one leaves goes to the larger ones.
fn equally(limit: usize, sizes: &[usize]) -> Vec<usize> {
    let served = sizes.len().min(limit);
    let mut smallest_first: Vec<_> = (0..served).collect();
    smallest_first.sort_by_key(|&place| sizes[place]);

    let mut shares = vec![0; sizes.len()];
    let mut left = limit;
    for (before, place) in smallest_first.into_iter().enumerate() {
        shares[place] = sizes[place].min(left / (served - before));
        left -= shares[place];
    }
    shares
}
