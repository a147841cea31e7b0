//! Tables as people save them.

use priorwise::table::Table;
use priorwise::{Regression, Result};

use crate::assert_refused;

const CLEAN: &str = "y,x,k,flag,g\n1.5,0.25,1,TRUE,7\n2.5,1,2,FALSE,8\n0.5,3,1,FALSE,7\n4,2,2,TRUE,10\n3,5,1,TRUE,8\n";

fn draws(text: &str) -> Result<priorwise::draws::Draws> {
    Ok(Regression::new("y ~ x + factor(k) + flag + (1 | g)", &Table::parse(text)?)
        .draws(5)
        .seed(1)
        .run()?
        .draws()
        .clone())
}

#[test]
fn other_ways_to_save_give_the_same_draws() -> Result<()> {
    let of_pandas = ",y,x,k,flag,g\n0,1.5,0.25,1.0,True,7.0\n1,2.5,1.0,2.0,False,8.0\n2,0.5,3.0,1.0,False,7.0\n3,9.0,,1.0,True,9.0\n\
                     4,4.0,2.0,2.0,True,10.0\n5,3.0,5.0,1.0,True,8.0\n";
    let european =
        format!("\u{feff}Trial results\r\n\r\n{}", CLEAN.replace(',', ";").replace('.', ",").replace('\n', "\r\n"));
    for text in [of_pandas, &european, &CLEAN.replace(',', ", "), &CLEAN.to_uppercase(), &format!("{CLEAN},,,,\n\n")] {
        assert_eq!(draws(text)?, draws(CLEAN)?, "{text}");
    }
    Ok(())
}

#[test]
fn dropped_rows_are_counted_by_column() -> Result<()> {
    let table = Table::parse("y,x,g,unused\n1,2,a,\nNA,,b,\n2,1,b,\n3,NA,a,\n5,4,,\n4,3,a,\n")?;
    let fit = Regression::new("y ~ x + g", &table).draws(5).seed(1).run()?;
    assert_eq!(fit.notes(), ["3 rows.", "Dropped 3 of 6 rows for missing values: 1 in `g`, 2 in `x` and 1 in `y`."]);
    assert!(fit.fitted().expected()?.layout().labels().eq(["y[1]", "y[3]", "y[6]"]));
    Ok(())
}

#[test]
fn a_stray_cell_does_not_make_a_factor_or_a_group() -> Result<()> {
    for (cell, stray, words) in [
        (",3,", ",3 kg,", "line 4: in column `x`, `3 kg` is not a number"),
        (",3,", ",-,", "`-` is not a number"),
        (",3,", ",inf,", "must be finite"),
        (",10\n", ",7.0\n", "are one number"),
    ] {
        assert_refused(draws(&CLEAN.replace(cell, stray)), words);
    }
    let names = |cells: Vec<String>| {
        Regression::new("y ~ x", &Table::default().with("y", 0..40)?.with("x", cells)?).design_matrix()
    };
    assert_refused(names((0..40).map(|row| format!("${row}")).collect()), "`factor(x)`");
    assert_refused(
        names((0..40).map(|row| ["north", "North", "south"][row % 3].into()).collect()),
        "only in letter case",
    );
    assert_eq!(
        names((0..40).map(|row| ["0", "1", "2", "3+"][row % 4].into()).collect())?.0,
        ["Intercept", "x1", "x2", "x3+"]
    );
    Ok(())
}
