//! Latency against log length, as an SVG.

use std::time::Duration;

use crate::measure::show;

const COLOURS: [&str; 3] = ["#0b6e4f", "#b5541c", "#28559a"];

pub fn svg(lengths: [u64; 4], series: [(&str, [Duration; 4]); 3]) -> String {
    let slowest = series.iter().flat_map(|it| it.1).max().unwrap_or_default();
    let x = |length: u64| {
        70.0 + 390.0
            * (length as f64 / lengths[0] as f64).log(lengths[3] as f64 / lengths[0] as f64)
    };
    let y = |time: Duration| 240.0 - 200.0 * time.div_duration_f64(slowest);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        format!(
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        )
    };
    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 290" font-family="sans-serif" font-size="13">"#.to_owned(),
        r#"<rect width="640" height="290" fill="white"/>"#.to_owned(),
        text(70.0, 20.0, "start", "black", "Median latency of one request"),
        text(265.0, 280.0, "middle", "black", "activities in the shard"),
    ];
    for time in (0..=4).map(|quarter| slowest * quarter / 4) {
        parts.push(format!(r##"<path d="M70 {:.0}H460" stroke="#ddd"/>"##, y(time)));
        parts.push(text(62.0, y(time) + 4.0, "end", "black", &show(time)));
    }
    parts.extend(
        lengths.map(|length| text(x(length), 260.0, "middle", "black", &length.to_string())),
    );
    for ((name, times), colour) in series.into_iter().zip(COLOURS) {
        let points: Vec<_> = lengths
            .iter()
            .zip(times)
            .map(|(length, time)| format!("{:.0},{:.0}", x(*length), y(time)))
            .collect();
        parts.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            points.join(" ")
        ));
        parts.push(text(470.0, y(times[3]) + 4.0, "start", colour, name));
    }
    parts.join("\n") + "\n</svg>\n"
}
