//! A benchmark as one HTML page that needs no other file.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    charts::Drawing,
    finding,
    results::{Figures, Results},
    tables::{self, NOISY_NOTE, Table},
};

const TITLE: &str = "Is closure verification worth it?";

const STYLE: &str = "
body { font: 16px/1.5 system-ui, sans-serif; color: #111; background: #fff; max-width: 62em; margin: 2em auto; padding: 0 1em }
.finding { font-size: 1.15em }
.warning { border-left: 4px solid #555; padding: .3em .8em; background: #f2f2f2 }
figure { margin: 1.5em 0; overflow-x: auto; break-inside: avoid }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-size: .875em; font-variant-numeric: tabular-nums }
figcaption { margin-bottom: .4em }
th, td { text-align: right; padding: .2em .7em; white-space: nowrap; border-bottom: 1px solid #ddd }
th { border-bottom-color: #111; white-space: normal; vertical-align: bottom }
pre { white-space: pre-wrap }
p, pre { overflow-wrap: anywhere }
";

/// maud escapes all text. Only the style and the charts go in as they are, and neither holds any of the user's text.
pub fn render(results: &Results, charts: &[Drawing]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (TITLE) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (TITLE) }
                @for paragraph in finding::paragraphs(results) { p.finding { (paragraph) } }
                @for warning in finding::warnings(results) { p.warning { strong { "Warning. " } (warning) } }
                h2 { "Charts" }
                @for chart in charts { figure role="img" aria-label=(chart.title) { (PreEscaped(&chart.svg)) } }
                h2 { "Tables" }
                @if results.points.iter().any(Figures::is_noisy) { p { (NOISY_NOTE) } }
                @for each in tables::tables(results) { (table(&each)) }
                h2 { "Method" }
                p { (finding::method(results).join(" ")) }
                h2 { "Machine and command" }
                p { (results.origin()) " Seed " (results.seed) "." }
                pre { (results.command) }
            }
        }
    };
    page.into_string()
}

fn table(table: &Table) -> Markup {
    html! {
        figure {
            figcaption { strong { (table.title) } " (" (table.setting) ")" }
            table {
                thead { tr { @for head in &table.heads { th scope="col" { (head) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}
