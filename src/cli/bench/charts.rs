//! Which charts a benchmark has, and what goes in each.

use anyhow::Result;

use super::{
    bars::{Bar, Chart, Group},
    estimate::{Estimate, quantile},
    results::{Check, Figures, Results, STAGES},
    sweep::Sweep,
    words::{count, figure},
};

/// A finished chart.
pub struct Drawing {
    /// The stem of its file's name.
    pub name: String,
    pub title: String,
    pub svg: String,
}

/// Every chart of a run, with those that answer its question first.
pub fn draw(results: &Results) -> Result<Vec<Drawing>> {
    let mut charts = vec![("reexecution".to_owned(), break_even(results.reexecution()))];
    for sweep in [Sweep::Validators, Sweep::Relays] {
        charts.extend(results.sweep(sweep).map(|points| (format!("cost-{sweep}"), costs(points))));
    }
    let compared: Vec<_> = results.sweeps().filter(|points| points[0].point.compares()).collect();
    for points in &compared {
        charts.push((points[0].point.sweep.to_string(), rates(points)));
    }
    charts.extend(compared.first().map(|points| ("stages".into(), stages(points))));
    charts.extend(results.sweep(Sweep::Batch).map(|points| ("latency".into(), latencies(points))));

    let mut drawings = Vec::new();
    for (name, chart) in charts {
        let svg = chart.draw(&format!("{}, {}", results.machine, results.scheme))?;
        drawings.push(Drawing { name, title: chart.title, svg });
    }
    Ok(drawings)
}

/// A chart with a group of bars for each point.
fn chart(title: &str, unit: &'static str, points: &[Figures], bars: impl Fn(&Figures) -> Vec<Bar>) -> Chart {
    Chart {
        title: title.into(),
        setting: points[0].fixed_setting(),
        across: points[0].point.sweep.title(),
        unit,
        legend: Vec::new(),
        reference: None,
        groups: points.iter().map(|figures| Group { label: figures.point.label(), bars: bars(figures) }).collect(),
    }
}

fn bar(series: usize, estimate: Estimate, unit: &str) -> Bar {
    let caption = format!("{}{unit}", figure(estimate.value));
    Bar { first_series: series, heights: vec![estimate.value], whisker: estimate.interval, caption }
}

fn break_even(points: &[Figures]) -> Chart {
    let title = "Task time above which checking is cheaper than running it";
    let unit = "milliseconds of CPU for three certificates";
    let mut chart = chart(title, unit, points, |figures| vec![bar(0, figures.break_even_ms(), "")]);
    if points[0].point.sweep == Sweep::Reexecution {
        let sets: Vec<_> = points.chunk_by(|a, b| a.point.spec == b.point.spec).collect();
        chart.legend = sets[0].iter().map(|each| format!("batches of {}", count(each.measured.size.batch))).collect();
        chart.groups.clear();
        for batches in sets {
            let bars = batches.iter().enumerate().map(|(series, figures)| bar(series, figures.break_even_ms(), ""));
            chart.groups.push(Group { label: batches[0].point.label(), bars: bars.collect() });
        }
    }
    chart
}

fn costs(points: &[Figures]) -> Chart {
    let title = format!("Cost of closures by {}", points[0].point.sweep.title());
    let bars = |figures: &Figures| Vec::from_iter(figures.closure_cost().map(|cost| bar(1, cost, "x")));
    Chart { reference: Some(1.0), ..chart(&title, "time with closures over time without (ratio)", points, bars) }
}

fn rates(points: &[Figures]) -> Chart {
    let title = format!("Rate by {}", points[0].point.sweep.title());
    let bars = |figures: &Figures| {
        let rates = [Some(figures.rate()), figures.frontier_rate(), figures.tuned_rate()];
        rates.into_iter().flatten().enumerate().map(|(series, rate)| bar(series, rate, "")).collect()
    };
    let legend = ["closure", "frontier-only", "closure, by tuned blst"].map(String::from).into();
    Chart { legend, ..chart(&title, "certificates per second", points, bars) }
}

fn stages(points: &[Figures]) -> Chart {
    let bars = |figures: &Figures| {
        let mut bars = Vec::new();
        for (check, passes) in figures.checks() {
            let caption = if check == Check::Closure { "closure" } else { "frontier" };
            let heights = figures.stages_us(passes).into();
            bars.push(Bar { first_series: 0, heights, whisker: None, caption: caption.into() });
        }
        bars
    };
    let title = "Time by stage, stacked from the bottom in the legend's order";
    Chart {
        legend: STAGES.map(String::from).into(),
        ..chart(title, "elapsed microseconds per certificate", points, bars)
    }
}

fn latencies(points: &[Figures]) -> Chart {
    let bars = |figures: &Figures| {
        let times = [0.5, 0.9, 0.99].map(|share| quantile(&figures.measured.closure.latencies_ms, share));
        let times = times.into_iter().enumerate();
        times.map(|(series, value)| bar(series, Estimate { value, interval: None }, "")).collect()
    };
    let legend = ["median", "90th percentile", "99th percentile"].map(String::from).into();
    Chart { legend, ..chart("Latency of closure checking", "milliseconds to answer a batch", points, bars) }
}
