//! The speed-up at each thread count, beside the ideal.

use std::path::Path;

use onefold::{Error, Result};
use plotters::prelude::*;

use super::Setting;

const MEASURED: RGBColor = RGBColor(0x1f, 0x6f, 0xb4);
const IDEAL: RGBColor = RGBColor(0x99, 0x99, 0x99);

pub fn draw(settings: &[Setting], path: &Path) -> Result<()> {
    let failed =
        |cause: String| Error::data(format!("cannot write {}: {cause}", path.display())).remedy("check the path");
    std::fs::write(path, svg(settings).map_err(|cause| failed(cause.to_string()))?)
        .map_err(|cause| failed(cause.to_string()))
}

fn svg(settings: &[Setting]) -> Result<String, Box<dyn std::error::Error>> {
    let (mut text, font) = (String::new(), ("sans-serif", 16));
    let most = settings.iter().map(|setting| setting.threads).max().unwrap_or(1);
    let highest = settings.iter().map(|setting| setting.speedup).fold(most as f64, f64::max);
    {
        let area = SVGBackend::with_string(&mut text, (720, 440)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut builder = ChartBuilder::on(&area);
        builder
            .caption("Speed-up over one worker", ("sans-serif", 22))
            .margin(20)
            .x_label_area_size(45)
            .y_label_area_size(55);
        let mut chart = builder.build_cartesian_2d(0..most + 1, 0.0..1.15 * highest)?;
        chart
            .configure_mesh()
            .x_desc("threads")
            .y_desc("times as fast")
            .label_style(font)
            .light_line_style(WHITE)
            .draw()?;
        let ideal = vec![(1, 1.0), (most, most as f64)];
        let measured: Vec<_> = settings.iter().map(|setting| (setting.threads, setting.speedup)).collect();
        for (name, color, points, dot) in [("ideal", IDEAL, ideal, 0), ("measured", MEASURED, measured, 4)] {
            let line = LineSeries::new(points, color.filled().stroke_width(2)).point_size(dot);
            chart
                .draw_series(line)?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], color.stroke_width(2)));
        }
        let label = |setting: &Setting| {
            let text = format!("{:.2}x, {:.2} s", setting.speedup, setting.seconds);
            EmptyElement::at((setting.threads, setting.speedup)) + Text::new(text, (8, 6), font)
        };
        chart.draw_series(settings.iter().map(label))?;
        chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).label_font(font).draw()?;
        area.present()?;
    }
    Ok(text)
}
