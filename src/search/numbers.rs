//! Numbers and dates, which people spell in several ways.

pub const POINTS: [char; 2] = ['.', ','];
/// No number has more bytes than this on one side of a comma.
const NUMBER_BYTES: usize = 32;

/// Whether the comma at `at` is part of a number, as in `9,90` or `1,043.5`. In `MG-137,5.8` or
/// `7,12,x` it separates two cells of a table.
pub fn is_in_number(text: &str, at: usize) -> bool {
    let is_numeric = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b',');
    let start = at - text[..at].bytes().rev().take(NUMBER_BYTES).take_while(is_numeric).count();
    let end = at + text[at..].bytes().take(NUMBER_BYTES).take_while(is_numeric).count();
    let number = text[start..end].trim_end_matches(POINTS);
    let after_unit = text[start + number.len()..].trim_start_matches(char::is_alphanumeric);
    let has_next_cell = after_unit
        .strip_prefix(',')
        .is_some_and(|cell| cell.starts_with(|c: char| !c.is_whitespace()));
    !has_next_cell && (number.matches(POINTS).count() == 1 || without_thousands(number).is_some())
}

/// `1043.5` for `1,043.5` or `1.043,5`, and `None` for a number whose thousands are not marked.
pub fn without_thousands(number: &str) -> Option<String> {
    let mark = number.chars().find(|c| POINTS.contains(c))?;
    let point = if mark == ',' { '.' } else { ',' };
    let (whole, fraction) = number.split_once(point).unwrap_or((number, ""));
    let (first, thousands) = whole.split_once(mark)?;
    let is_marked = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && thousands.split(mark).all(|digits| digits.len() == 3)
        && !fraction.contains(POINTS);
    let point = if fraction.is_empty() { "" } else { "." };
    is_marked.then(|| whole.replace(mark, "") + point + fraction)
}

/// One spelling for a date, given its three numbers: `20260709` for `2026-7-9`. If the year comes
/// last, nothing tells the day from the month, so `9/7/2026` only becomes `09.07.2026`.
pub fn plain_date([first, second, third]: [&str; 3]) -> Option<String> {
    match [first.len(), second.len(), third.len()] {
        [4, 1..=2, 1..=2] => Some(format!("{first}{second:0>2}{third:0>2}")),
        [1..=2, 1..=2, 4] => Some(format!("{first:0>2}.{second:0>2}.{third}")),
        _ => None,
    }
}

/// Whether the `T` at `at` separates a date from a time, as in `2026-07-09T10:30`.
pub fn is_before_time(text: &str, at: usize) -> bool {
    let (date, time) = text.as_bytes().split_at(at);
    matches!(date, [.., b'-', b'0'..=b'9', b'0'..=b'9'])
        && matches!(time, [b'T', b'0'..=b'9', b'0'..=b'9', b':', ..])
}
