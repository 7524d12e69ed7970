//! A benchmark's figures as tables, for the terminal and the page.

use std::io::{self, Write};

use super::{
    estimate::{Estimate, quantile},
    finding,
    results::{Figures, Results, STAGES},
    sweep::Sweep,
    words::{count, figure, with_interval},
};

/// Explains the mark in a row's first cell.
pub const NOISY_NOTE: &str = "* marks a point where the machine was too noisy to tell.";

pub struct Table {
    pub title: String,
    /// The settings that all rows share.
    pub setting: String,
    pub heads: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table of a sweep, whose first column is the swept value.
    fn new(title: String, points: &[Figures], heads: &[&str]) -> Self {
        let first = match points[0].point.sweep {
            Sweep::Reexecution => Sweep::Validators,
            sweep => sweep,
        };
        let mut all_heads = vec![first.to_string()];
        all_heads.extend(heads.iter().map(|head| head.to_string()));
        Self { title, setting: points[0].fixed_setting(), heads: all_heads, rows: Vec::new() }
    }

    fn add(&mut self, label: String, cells: impl IntoIterator<Item = String>) {
        let mut row = vec![label];
        row.extend(cells);
        self.rows.push(row);
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "\n{} ({})\n", self.title, self.setting)?;
        let lines = || std::iter::once(&self.heads).chain(&self.rows);
        let width = |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
        for line in lines() {
            for (column, cell) in line.iter().enumerate() {
                write!(out, "  {cell:>0$}", width(column))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// Every table of a run.
pub fn tables(results: &Results) -> Vec<Table> {
    let compared: Vec<_> = results.sweeps().filter(|points| points[0].point.compares()).collect();
    let mut tables: Vec<_> = compared.iter().map(|points| rates(points)).collect();
    if let Some(first) = compared.first() {
        tables.push(stages(first));
        tables.push(bytes(first));
    }
    tables.extend(results.sweep(Sweep::Batch).map(latencies));
    tables.push(reexecution(results));
    tables
}

fn marked_label(figures: &Figures) -> String {
    format!("{}{}", if figures.is_noisy() { "* " } else { "" }, figures.point.label())
}

fn rates(points: &[Figures]) -> Table {
    let heads = ["closure/s", "frontier-only/s", "closure's cost", "tuned blst/s", "against blst"];
    let mut table = Table::new(format!("By {}", points[0].point.sweep.title()), points, &heads);
    let cell = |estimate: Option<Estimate>, unit| estimate.map_or(String::new(), |found| with_interval(&found, unit));
    for figures in points {
        let cells = [
            cell(Some(figures.rate()), ""),
            cell(figures.frontier_rate(), ""),
            cell(figures.closure_cost(), "x"),
            cell(figures.tuned_rate(), ""),
            cell(figures.tuned_ratio(), "x"),
        ];
        table.add(marked_label(figures), cells);
    }
    table
}

fn stages(points: &[Figures]) -> Table {
    let heads = [&["check"][..], &STAGES].concat();
    let mut table = Table::new("Elapsed microseconds per certificate, by stage".into(), points, &heads);
    for figures in points {
        for (check, passes) in figures.checks() {
            let mut cells = vec![check.to_string()];
            cells.extend(figures.stages_us(passes).map(figure));
            table.add(figures.point.label(), cells);
        }
    }
    table
}

fn bytes(points: &[Figures]) -> Table {
    let heads = ["JSON, closure", "JSON, frontier-only", "archive, closure", "archive, frontier-only"];
    let mut table = Table::new("Mean bytes per certificate".into(), points, &heads);
    for figures in points {
        let checks = figures.checks();
        let json = checks.iter().map(|(_, passes)| passes.json_bytes);
        let archive = checks.iter().map(|(_, passes)| passes.archive_bytes);
        table.add(figures.point.label(), json.chain(archive).map(figure));
    }
    table
}

fn latencies(points: &[Figures]) -> Table {
    let heads = ["median", "90th percentile", "99th percentile"];
    let mut table = Table::new("Milliseconds to answer a batch with closures".into(), points, &heads);
    for figures in points {
        let times = [0.5, 0.9, 0.99].map(|share| quantile(&figures.measured.closure.latencies_ms, share));
        table.add(figures.point.label(), times.map(figure));
    }
    table
}

fn reexecution(results: &Results) -> Table {
    let points = results.reexecution();
    let mut table = Table::new("Against running the task".into(), points, &["batches of", "checking is cheaper above"]);
    if let Some(task) = results.task_cost {
        table.heads.extend(["must run it".into(), format!("set saves on a {task:?} task"), "share saved".into()]);
    }
    for figures in points {
        let mut cells = vec![count(figures.measured.size.batch), with_interval(&figures.break_even_ms(), " ms")];
        if let Some(task) = results.task_cost {
            let saving = figures.saving(task);
            cells.push(count(figures.quorum_validators));
            cells.push(format!("{} ms", figure(saving.milliseconds.value)));
            cells.push(with_interval(&saving.share.map(|share| 100.0 * share), "%"));
        }
        table.add(marked_label(figures), cells);
    }
    table
}

/// The whole report for a terminal, which ends with the finding.
pub fn write_text(results: &Results, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{}", results.origin())?;
    for table in tables(results) {
        table.write(&mut out)?;
    }
    writeln!(out, "\n{}", finding::method(results).join("\n"))?;
    if results.points.iter().any(Figures::is_noisy) {
        writeln!(out, "{NOISY_NOTE}")?;
    }
    for warning in finding::warnings(results) {
        writeln!(out, "\nWarning: {warning}")?;
    }
    for paragraph in finding::paragraphs(results) {
        writeln!(out, "\n{paragraph}")?;
    }
    Ok(())
}
