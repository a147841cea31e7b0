//! The claims of the example `more_data`.

#[allow(dead_code)]
#[path = "../../examples/more_data.rs"]
mod example;

#[test]
fn estimates_meet_and_the_predictive_leads_while_data_is_scarce() -> priorwise::Result<()> {
    for (title, rows) in example::tables()? {
        let (scarce, plenty) = (&rows[..3], &rows[3]);
        assert!(rows.is_sorted_by(|less, more| less.width > more.width), "{title}");
        assert!(rows.is_sorted_by(|less, more| less.disagreement > more.disagreement), "{title}");
        assert!(plenty.disagreement < 0.05 * plenty.width, "{title}");
        assert!(scarce.iter().all(|row| row.scores[2] > row.scores[0] + 0.01), "{title}");
        assert!(scarce[0].scores[2] > scarce[0].scores[1], "{title}");
        assert!(plenty.scores.iter().all(|score| (score - plenty.scores[2]).abs() < 0.002), "{title}");
    }
    Ok(())
}
