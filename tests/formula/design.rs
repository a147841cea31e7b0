//! Design matrices against R's, and the basis of smooths.

use priorwise::Regression;
use priorwise::model::Spline;
use priorwise::nalgebra::DVector;
use priorwise::table::Table;

use crate::{assert_near, expected, fitted, rows};

#[test]
fn names_and_values_equal_those_of_model_matrix() {
    let (cases, table) = (expected("designs"), rows());
    let weights = DVector::from_fn(table.len(), |row, _| (row as f64 + 1.0).sin());
    let differs = |case: &serde_json::Value| {
        let formula = case["formula"].as_str().unwrap();
        let (names, matrix) = match Regression::new(formula, &table).design_matrix() {
            Ok(design) => design,
            // R passes over an operand with no terms.
            Err(error) => return (!error.to_string().contains("no column to combine")).then(|| error.to_string()),
        };
        let (sums, known) =
            (matrix.tr_mul(&weights), case["sums"].as_array().unwrap().iter().map(|it| it.as_f64().unwrap()));
        let is_equal = serde_json::json!(names) == case["names"]
            && sums.iter().zip(known).all(|(a, b)| (a - b).abs() < 1e-8 * (1.0 + b.abs()));
        (!is_equal).then(|| format!("{formula}: {names:?}, and in R {}", case["names"]))
    };
    let faults: Vec<String> = cases.iter().filter_map(differs).collect();
    assert!(cases.len() > 100 && faults.is_empty(), "{} of {}:\n{}", faults.len(), cases.len(), faults.join("\n"));
}

#[test]
fn a_dot_is_every_other_column() -> priorwise::Result<()> {
    let table = Table::parse("y,a b,c,n\n1,2,u,4\n2,1,v,5\n0,5,u,7\n3,4,u,6\n")?;
    assert_eq!(Regression::new("y | trials(n) ~ .", &table).design_matrix()?.0, ["Intercept", "`a b`", "cv"]);
    Ok(())
}

#[test]
fn aliased_columns_are_named_and_left_out() {
    let fit = fitted("y ~ x + z + I(2 * x - z + 1) + I(0 * x + 3) + x^2", "gaussian");
    assert_eq!(fit.means("b").unwrap().len(), 3);
    for words in
        ["`I(2 * x - z + 1)`, which is aliased with `x` and `z`", "`I(0 * x + 3)`, which is 3 in every row", "`I(x^2)`"]
    {
        assert!(fit.to_string().contains(words), "{fit}");
    }
}

#[test]
fn a_spline_penalises_curvature_and_goes_on_straight() -> priorwise::Result<()> {
    let x = Vec::from_iter((0..200).map(|step| (f64::from(step) / 40.0).exp()));
    let (spline, step) = (Spline::new(&x, 7)?, (x[199] - x[0]) / 40_000.0);
    let basis = spline.basis(&x);
    assert_near(basis.norm_squared(), 200.0, 1e-8);
    assert!(basis.row_sum().amax() < 1e-8 && basis.tr_mul(&DVector::from_vec(x.clone())).amax() < 1e-6);
    // The integrals of the products of second derivatives make a multiple of the identity.
    let fine = spline.basis(&Vec::from_iter((-100..40_100).map(|at| x[0] + step * f64::from(at))));
    let curvature = fine.rows(2, 40_198) - 2.0 * fine.rows(1, 40_198) + fine.rows(0, 40_198);
    let penalty = curvature.tr_mul(&curvature);
    assert!((&penalty / penalty[0]).is_identity(1e-3), "{penalty}");
    assert!(curvature.rows(0, 98).amax().max(curvature.rows(40_100, 98).amax()) < 1e-4 * curvature.amax());
    Ok(())
}

#[test]
fn smooths_recover_a_curve_in_each_group() -> priorwise::Result<()> {
    let x = Vec::from_iter((0..300).map(|row| f64::from(row) / 50.0));
    let curve = |row: usize| if row.is_multiple_of(2) { x[row].sin() } else { 2.0 + 0.3 * x[row] };
    let table = Table::default().with("x", &x)?.with("g", (0..300).map(|row| ["a", "b"][row % 2]))?;
    let table = table.with("y", (0..300).map(|row| curve(row) + 0.2 * ((row * row) as f64).sin()))?;
    let fit = Regression::new("y ~ g + s(x, by = g)", &table).seed(1).run()?;
    fit.fitted()
        .expected()?
        .means("y")?
        .iter()
        .enumerate()
        .for_each(|(row, &mean)| assert_near(mean, curve(row), 0.15));
    assert!(fit.quantile("sds_x_ga", 0.5)? > 5.0 * fit.quantile("sds_x_gb", 0.5)?);
    Ok(())
}
