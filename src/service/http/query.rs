//! Query strings. A parameter that a route does not read is refused, since the client may be counting on it.

use axum::http::Uri;
use percent_encoding::percent_decode_str;

use super::problem::Problem;

/// The longest part of an unknown name that a refusal quotes.
const QUOTED_CHARACTERS: usize = 40;

/// Each parameter's name and value, still percent-encoded.
fn parameters(uri: &Uri) -> impl Iterator<Item = (&str, &str)> {
    let pairs = uri.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

/// Refuses a parameter that is not among `known`, or that is given twice.
pub(super) fn check(uri: &Uri, known: &[&str]) -> Result<(), Problem> {
    let mut seen = Vec::new();
    for (name, _) in parameters(uri) {
        if !known.contains(&name) {
            let takes = if known.is_empty() { "none".to_owned() } else { format!("`{}`", known.join("`, `")) };
            let cause = format!("unknown parameter `{name:.QUOTED_CHARACTERS$}`; this request takes {takes}");
            return Err(Problem::bad_request(cause));
        }
        if seen.contains(&name) {
            return Err(Problem::bad_request(format!("the parameter `{name}` is given twice")));
        }
        seen.push(name);
    }
    Ok(())
}

/// The exact bytes of a parameter. Axum's `Query` would replace those that are not UTF-8.
pub(super) fn bytes(uri: &Uri, name: &str) -> Option<Vec<u8>> {
    let (_, value) = parameters(uri).find(|(given, _)| *given == name)?;
    Some(percent_decode_str(&value.replace('+', " ")).collect())
}
