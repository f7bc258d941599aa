//! These helpers read the metrics as a scraper does.

use serde_json::Value;

use super::Connection;

/// The whole page. `serving` is the line of the service's log that names its addresses.
pub fn scrape(serving: &Value) -> String {
    let address = serving["metrics"].as_str().unwrap().parse().unwrap();
    let request = b"GET /metrics HTTP/1.1\r\nHost: m\r\n\r\n";
    Connection::open(address).unwrap().exchange(request).unwrap().text()
}

pub fn metric(page: &str, name: &str) -> f64 {
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("mangrove_{name} ")));
    value.expect(name).parse().unwrap()
}
