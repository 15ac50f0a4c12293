//! One line of the table: a figure of memo's, what it is held against, and the target.

use crate::race::Figures;

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
    Percent,
}

/// A figure is none if it could not be measured here.
#[derive(Clone)]
pub struct Line {
    pub work: String,
    pub unit: Unit,
    pub memo: Option<f64>,
    pub baseline: String,
    pub baseline_figure: Option<f64>,
    /// The highest ratio that meets the target.
    pub target: Option<f64>,
}

impl Line {
    /// The times of two contenders: memo's, and its baseline's.
    pub fn new(work: impl ToString, figures: &Figures, memo: &str, baseline: &str) -> Self {
        Self {
            work: work.to_string(),
            unit: Unit::Seconds,
            memo: figures.of(memo),
            baseline: baseline.into(),
            baseline_figure: figures.of(baseline),
            target: None,
        }
    }

    pub fn in_bytes(self) -> Self {
        Self { unit: Unit::Bytes, ..self }
    }

    pub fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    pub fn ratio(&self) -> Option<f64> {
        Some(self.memo? / self.baseline_figure?)
    }

    pub fn is_met(&self) -> Option<bool> {
        Some(self.ratio()? <= self.target?)
    }
}

/// A line for the contender "memo" beside each baseline, with the target where there is one.
pub fn beside(work: &str, figures: &Figures, baselines: &[(&str, Option<f64>)]) -> Vec<Line> {
    let line = |&(baseline, target)| Line { target, ..Line::new(work, figures, "memo", baseline) };
    baselines.iter().map(line).collect()
}
