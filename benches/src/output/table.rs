//! The Markdown table.

use crate::line::{Line, Unit};

/// Each line comes with the name of its row.
pub fn table(lines: &[(&str, Line)]) -> String {
    let mut table = String::from(
        "| row | work | memo | beside | which takes | ratio | at most | target |\n\
         |---|---|--:|---|--:|--:|--:|---|\n",
    );
    let mut above = ("", "");
    for (row, line) in lines {
        let figure = |figure: Option<f64>| figure.map_or("n/a".into(), |n| with_unit(n, line.unit));
        let times = |ratio: Option<f64>| ratio.map_or(String::new(), times);
        let verdict = match (line.is_met(), line.ratio()) {
            (Some(true), _) => "met",
            (Some(false), _) => "**missed**",
            (None, None) => "not measured",
            (None, Some(_)) => "",
        };
        let is_new_work = line.work != above.1;
        let cells = [
            if *row == above.0 { String::new() } else { format!("`{row}`") },
            if is_new_work { line.work.clone() } else { String::new() },
            if is_new_work { figure(line.memo) } else { String::new() },
            line.baseline.clone(),
            figure(line.baseline_figure),
            times(line.ratio()),
            line.target.map_or(String::new(), |target| format!("{target}×")),
            verdict.into(),
        ];
        table += &format!("| {} |\n", cells.join(" | "));
        above = (row, &line.work);
    }
    table
}

pub(super) fn times(ratio: f64) -> String {
    three_digits(ratio) + "×"
}

fn with_unit(figure: f64, unit: Unit) -> String {
    let (mut figure, names) = match unit {
        Unit::Seconds => (figure * 1e9, ["ns", "µs", "ms", "s"]),
        Unit::Bytes => (figure, ["B", "kB", "MB", "GB"]),
        Unit::Count => return format!("{figure:.0}"),
        Unit::Percent => return three_digits(figure) + "%",
    };
    let mut at = 0;
    while figure >= 999.5 && at + 1 < names.len() {
        (figure, at) = (figure / 1000.0, at + 1);
    }
    format!("{} {}", three_digits(figure), names[at])
}

fn three_digits(number: f64) -> String {
    let decimals = (2.0 - number.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{number:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{line::beside, race::Figures};

    #[test]
    fn a_target_is_met_missed_or_not_measured() {
        let figures =
            Figures(vec![("memo".into(), 3e-6), ("a".into(), 2e-8), ("b".into(), 0.0012)]);
        let baselines = [("a", Some(1.5)), ("b", Some(0.05)), ("absent", Some(1.0)), ("b", None)];
        let lines: Vec<_> =
            beside("hit", &figures, &baselines).into_iter().map(|line| ("r", line)).collect();
        assert_eq!(
            table(&lines).lines().skip(2).collect::<Vec<_>>(),
            [
                "| `r` | hit | 3.00 µs | a | 20.0 ns | 150× | 1.5× | **missed** |",
                "|  |  |  | b | 1.20 ms | 0.0025× | 0.05× | met |",
                "|  |  |  | absent | n/a |  | 1× | not measured |",
                "|  |  |  | b | 1.20 ms | 0.0025× |  |  |",
            ]
        );
    }
}
