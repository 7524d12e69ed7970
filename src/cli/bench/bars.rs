//! Draws groups of bars as SVG.

use std::ops::RangeInclusive;

use anyhow::Result;
use plotters::{
    coord::{Shift, types::RangedCoordf64},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::words::count;

const HEIGHT: u32 = 480;
const LEAST_WIDTH: u32 = 900;

/// The pixels of a chart's width that hold no bars.
const MARGINS: u32 = 120;

/// The pixels that a bar's caption needs, with its share of the gaps.
const BAR_WIDTH: u32 = 52;

/// The pixels that an entry of the legend needs, but for the last.
const LEGEND_WIDTH: u32 = 145;

/// The share of a group's width that its bars fill.
const FILLED: f64 = 0.86;

/// Each has its own lightness, and neighbours differ most, so that they can be told apart in grey.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 90, 160),
    RGBColor(240, 170, 30),
    RGBColor(255, 255, 255),
    RGBColor(0, 170, 125),
    RGBColor(200, 225, 250),
    RGBColor(45, 25, 50),
];

const GREY: RGBColor = RGBColor(70, 70, 70);

type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Page<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub struct Chart {
    pub title: String,
    pub setting: String,
    /// What the groups differ in.
    pub across: &'static str,
    /// What a bar's height measures.
    pub unit: &'static str,
    /// The name of each series.
    pub legend: Vec<String>,
    /// The height of a dashed line.
    pub reference: Option<f64>,
    pub groups: Vec<Group>,
}

pub struct Group {
    pub label: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub first_series: usize,
    /// Stacked from the bottom, each in the next series.
    pub heights: Vec<f64>,
    pub whisker: Option<RangeInclusive<f64>>,
    pub caption: String,
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&GREY)
}

fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

fn tick(value: &f64) -> String {
    if *value >= 1000.0 { count(value.round() as usize) } else { ((value * 1e4).round() / 1e4).to_string() }
}

impl Chart {
    /// `origin` says where the figures were measured.
    pub fn draw(&self, origin: &str) -> Result<String> {
        let for_bars = BAR_WIDTH * self.bars().count().max(2 * self.groups.len()) as u32 + MARGINS;
        let width = LEAST_WIDTH.max(for_bars).max(LEGEND_WIDTH * self.legend.len() as u32);
        let mut svg = String::new();
        {
            let page = SVGBackend::with_string(&mut svg, (width, HEIGHT)).into_drawing_area();
            page.fill(&WHITE)?;
            self.draw_heading(&page, origin)?;
            let mut plot = self.draw_axes(&page)?;
            for (place, group) in self.groups.iter().enumerate() {
                group.draw(&page, &mut plot, place as f64)?;
            }
            if let Some(height) = self.reference {
                let ends = [(0.0, height), (self.groups.len() as f64, height)];
                plot.draw_series(DashedLineSeries::new(ends, 6, 5, BLACK.into()))?;
            }
            page.present()?;
        }
        Ok(svg)
    }

    fn bars(&self) -> impl Iterator<Item = &Bar> {
        self.groups.iter().flat_map(|group| &group.bars)
    }

    fn draw_heading(&self, page: &Page, origin: &str) -> Result<()> {
        let mut setting = format!("{}.", self.setting);
        if self.bars().any(|bar| bar.whisker.is_some()) {
            setting += " Medians, with 95% confidence intervals.";
        }
        page.draw_text(&self.title, &font(24).color(&BLACK), (20, 14))?;
        page.draw_text(&setting, &font(15), (20, 44))?;
        page.draw_text(origin, &font(15), (20, 62))?;
        for (series, name) in self.legend.iter().enumerate() {
            let left = 20 + series as i32 * LEGEND_WIDTH as i32;
            let corners = [(left, 88), (left + 18, 102)];
            page.draw(&Rectangle::new(corners, colour(series).filled()))?;
            page.draw(&Rectangle::new(corners, BLACK))?;
            page.draw_text(name, &font(16).pos(Pos::new(HPos::Left, VPos::Center)), (left + 24, 96))?;
        }
        Ok(())
    }

    fn draw_axes<'a, 'b>(&self, page: &'a Page<'b>) -> Result<Plot<'a, 'b>> {
        let top = self.bars().map(Bar::top).fold(self.reference.unwrap_or(f64::MIN_POSITIVE), f64::max);
        let mut plot = ChartBuilder::on(page)
            .margin(16)
            .margin_top(116)
            .x_label_area_size(50)
            .y_label_area_size(80)
            .build_cartesian_2d(0.0..self.groups.len() as f64, 0.0..top * 1.08)?;
        plot.configure_mesh()
            .disable_x_mesh()
            .x_labels(0)
            .y_labels(7)
            .y_max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .axis_style(GREY)
            .label_style(font(16))
            .y_label_formatter(&tick)
            .x_desc(self.across)
            .y_desc(self.unit)
            .draw()?;
        Ok(plot)
    }
}

impl Group {
    /// The group takes one unit of the axis, from `left`.
    fn draw(&self, page: &Page, plot: &mut Plot, left: f64) -> Result<()> {
        let (x, y) = plot.backend_coord(&(left + 0.5, 0.0));
        page.draw_text(&self.label, &font(16).pos(Pos::new(HPos::Center, VPos::Top)), (x, y + 9))?;
        let width = FILLED / self.bars.len().max(2) as f64;
        let first_middle = left + 0.5 - width * (self.bars.len() as f64 - 1.0) / 2.0;
        for (place, bar) in self.bars.iter().enumerate() {
            bar.draw(plot, first_middle + width * place as f64, width)?;
        }
        Ok(())
    }
}

impl Bar {
    fn top(&self) -> f64 {
        self.whisker.as_ref().map_or(self.heights.iter().sum(), |whisker| *whisker.end())
    }

    fn draw(&self, plot: &mut Plot, middle: f64, width: f64) -> Result<()> {
        let mut bottom = 0.0;
        for (series, height) in (self.first_series..).zip(&self.heights) {
            let corners = [(middle - 0.46 * width, bottom), (middle + 0.46 * width, bottom + height)];
            plot.draw_series([Rectangle::new(corners, colour(series).filled()), Rectangle::new(corners, BLACK)])?;
            bottom += height;
        }
        if let Some(whisker) = &self.whisker {
            let ends = [(middle, *whisker.start()), (middle, *whisker.end())];
            // The white edge keeps it visible on a dark bar.
            plot.draw_series([PathElement::new(ends, WHITE.stroke_width(3)), PathElement::new(ends, BLACK)])?;
            plot.draw_series(ends.map(|end| EmptyElement::at(end) + PathElement::new([(-4, 0), (4, 0)], BLACK)))?;
        }
        let style = font(14).color(&BLACK).pos(Pos::new(HPos::Center, VPos::Bottom));
        plot.draw_series([EmptyElement::at((middle, self.top())) + Text::new(self.caption.clone(), (0, -4), style)])?;
        Ok(())
    }
}
