//! Draws the measured run. The background is clear, and the colours read on light and on dark.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use postroom::BoxError;

use crate::Comparison;
use crate::scenario::{COSTLY, STORM};
use crate::trace::{Span, Trace, Waits};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Spans = fn(&Trace) -> &[Span];

const INK: RGBColor = RGBColor(115, 125, 137);
const WAITED: RGBColor = RGBColor(229, 83, 75);
/// In the order of the designs.
const COLOURS: [RGBColor; 4] = [
    RGBColor(47, 129, 247),
    RGBColor(198, 132, 20),
    RGBColor(163, 113, 247),
    RGBColor(46, 160, 67),
];

/// The timeline's left and right edges, and the height of its rows, in pixels.
const TIMELINE: Range<i32> = 215..815;
const ROW: i32 = 17;

pub(crate) fn draw(file: &Path, comparisons: &[Comparison]) -> Result<(), BoxError> {
    let find = |scenario| comparisons.iter().find(|it| it.scenario == scenario).expect("all ran");
    let page = SVGBackend::new(file, (830, 740)).into_drawing_area();
    let (top, bottom) = page.split_vertically(345);
    timeline(&top, find(COSTLY))?;

    let (legend, charts) = bottom.split_vertically(30);
    legend.draw_text("How long they waited", &bold(INK, 17), (10, 15))?;
    for (index, ((design, _), colour)) in (0..).zip(find(COSTLY).runs.iter().zip(COLOURS)) {
        key(&legend, (330 + 115 * index, 15), 2, colour, design.name())?;
    }
    let panels = charts.split_evenly((2, 2));
    for (row, scenario) in panels.chunks(2).zip([COSTLY, STORM]) {
        distribution(&row[0], find(scenario), "timer lateness", |it| &it.ticks)?;
        distribution(&row[1], find(scenario), "checkpoint start", |it| &it.checkpoints)?;
    }
    Ok(page.present()?)
}

fn timeline(area: &Area<'_>, comparison: &Comparison) -> Result<(), BoxError> {
    area.draw_text("Who ran and who waited, with records of 100 µs", &bold(INK, 17), (10, 16))?;
    key(area, (660, 16), 6, INK, "ran")?;
    key(area, (740, 16), 2, WAITED, "waited")?;
    let window = &comparison.runs[0].1.window;
    let x = |time: Duration| {
        let time = time.clamp(window.start, window.end) - window.start;
        let share = time.div_duration_f64(window.end - window.start);
        TIMELINE.start + (share * TIMELINE.len() as f64) as i32
    };

    let mut y = 48;
    for ((design, trace), colour) in comparison.runs.iter().zip(COLOURS) {
        area.draw_text(design.name(), &bold(colour, 14), (10, y))?;
        let rows = [("records", &trace.work), ("timer", &trace.ticks)];
        for (name, spans) in rows.into_iter().chain([("checkpoint", &trace.checkpoints)]) {
            area.draw_text(name, &text(HPos::Right), (TIMELINE.start - 8, y))?;
            bars(area, spans.iter().map(|it| x(it.due)..x(it.start)), y, 2, WAITED)?;
            // Work that is too short to see is drawn two pixels wide.
            let ran = spans.iter().filter(|it| it.end > window.start && it.start < window.end);
            bars(area, ran.map(|it| x(it.start)..x(it.end).max(x(it.start) + 2)), y, 6, colour)?;
            y += ROW;
        }
        y += ROW;
    }
    for millis in (0..=(window.end - window.start).as_millis() as u64).step_by(2) {
        let x = x(window.start + Duration::from_millis(millis));
        area.draw(&PathElement::new([(x, 38), (x, y - ROW)], INK.mix(0.25)))?;
        area.draw_text(&format!("{millis} ms"), &text(HPos::Center), (x.min(808), y - 6))?;
    }
    Ok(())
}

/// Joins bars that touch, which keeps the file small.
fn bars(
    area: &Area<'_>,
    bars: impl Iterator<Item = Range<i32>>,
    y: i32,
    half_height: i32,
    colour: RGBColor,
) -> Result<(), BoxError> {
    let mut bars = bars.filter(|bar| !bar.is_empty()).peekable();
    while let Some(mut bar) = bars.next() {
        while let Some(next) = bars.next_if(|next| next.start <= bar.end) {
            bar.end = next.end;
        }
        let corners = [(bar.start, y - half_height), (bar.end, y + half_height)];
        area.draw(&Rectangle::new(corners, colour.filled()))?;
    }
    Ok(())
}

/// Across, the number of nines in the percentile. Up, the power of ten of the wait in µs.
fn distribution(
    area: &Area<'_>,
    comparison: &Comparison,
    measure: &str,
    spans: Spans,
) -> Result<(), BoxError> {
    area.draw_text(&format!("{}: {measure}", comparison.scenario.name), &bold(INK, 14), (70, 16))?;
    let waits: Vec<_> = comparison.runs.iter().map(|(_, trace)| Waits::of(spans(trace))).collect();
    let top = waits.iter().map(|it| it.micros_at(0.999).log10().ceil()).fold(4.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .margin_top(34)
        .margin_right(25)
        .x_label_area_size(28)
        .y_label_area_size(70)
        .build_cartesian_2d(0.0..3.0, 1.0..top)?;
    chart
        .configure_mesh()
        .x_labels(4)
        .y_labels(top as usize)
        .x_label_formatter(&|nines: &f64| format!("p{}", 100.0 - 10_f64.powf(2.0 - nines)))
        .y_label_formatter(&|power: &f64| {
            format!("{:?}", Duration::from_micros(10_u64.pow(*power as u32)))
        })
        .max_light_lines(0)
        .bold_line_style(INK.mix(0.25))
        .axis_style(INK.mix(0.25))
        .label_style(font(13).color(&INK))
        .draw()?;
    for (waits, colour) in waits.iter().zip(COLOURS).rev() {
        let points = (0..=60)
            .map(|step| f64::from(step) / 20.0)
            .map(|nines| (nines, waits.micros_at(1.0 - 10_f64.powf(-nines)).log10().max(1.0)));
        chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
    }
    Ok(())
}

fn key(
    area: &Area<'_>,
    (x, y): (i32, i32),
    half_height: i32,
    colour: RGBColor,
    label: &str,
) -> Result<(), BoxError> {
    bars(area, std::iter::once(x..x + 20), y, half_height, colour)?;
    Ok(area.draw_text(label, &text(HPos::Left), (x + 26, y))?)
}

fn font(pixels: u8) -> FontDesc<'static> {
    // The SVG backend divides sizes by this.
    ("Helvetica, Arial, sans-serif", f64::from(pixels) * 1.24).into_font()
}

fn text(align: HPos) -> TextStyle<'static> {
    font(13).color(&INK).pos(Pos::new(align, VPos::Center))
}

fn bold(colour: RGBColor, pixels: u8) -> TextStyle<'static> {
    font(pixels).style(FontStyle::Bold).color(&colour).pos(Pos::new(HPos::Left, VPos::Center))
}
