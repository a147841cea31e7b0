//! Faulty formulas and values get an error that names the cause.

use priorwise::rand::rngs::StdRng;
use priorwise::rand::seq::IndexedRandom;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::table::Table;
use priorwise::{Error, InferenceError, Regression};

use crate::{assert_refused, rows};

#[test]
fn an_error_points_into_the_formula() {
    let error = Regression::new("y ~ x + (flagg | g)", &rows()).model().unwrap_err().to_string();
    assert_eq!(error, "the table has no column `flagg`; did you mean `flag`?\n  y ~ x + (flagg | g)\n           ^^^^^");
}

#[test]
fn each_mistake_is_named() {
    for (formula, family, words) in [
        ("", "gaussian", "expected a column"),
        ("y + x", "gaussian", "needs a `~`"),
        ("y = x", "gaussian", "write `~`"),
        ("y ~ (x", "gaussian", "never closed"),
        ("y ~ my var", "gaussian", "`backticks`"),
        ("y ~ x + 1 | g", "gaussian", "in brackets"),
        ("y ~ x * 2", "gaussian", "`I()`"),
        ("y ~ lg(z)", "gaussian", "no function `lg`"),
        ("y ~ y + x", "gaussian", "cannot also be a predictor"),
        ("y ~ log(x)", "gaussian", "line 2: `log(x)` is NaN"),
        ("y ~ log(a)", "gaussian", "labels such as `p`"),
        ("y ~ poly(k, 3)", "gaussian", "distinct values"),
        ("y ~ s(x, z)", "gaussian", "one column"),
        ("y ~ s(x):a", "gaussian", "by = group"),
        ("y ~ s(g, bs = 're')", "gaussian", "natural cubic"),
        ("y ~ ordered(a)", "gaussian", "only an outcome"),
        ("y ~ (1 | g) + (x | g)", "gaussian", "already have the effect `Intercept`"),
        ("y ~ (1 | p | g)", "gaussian", "only one `|`"),
        ("y ~ x, sigmaa ~ x", "gaussian", "did you mean `sigma`"),
        ("y | trunc(0) ~ x", "gaussian", "cannot follow the outcome"),
        ("y | trials(n) ~ x", "poisson", "does not take `trials()`"),
        ("y | weights(x) ~ z", "gaussian", "a weight of at least 0"),
        ("y | cens(a) ~ x", "gaussian", "none, left, right or interval"),
        ("y | cens(2) ~ x", "gaussian", "upper end"),
        ("y ~ x", "poison", "did you mean `poisson`"),
        ("y ~ x", "poisson(identity)", "must be log"),
        ("y ~ x", "poisson", "must be a count"),
        ("y ~ x", "gamma", "must be positive"),
        ("wins ~ x", "binomial", "`y | trials(n)`"),
        ("count | trials(n) ~ x", "binomial", "at most the trials"),
        ("a ~ x", "bernoulli", "two levels"),
        ("c ~ x", "cumulative", "order of `V`, `u` and `w` is not known"),
        ("I(0 * y) ~ x", "gaussian", "the same in every row"),
        ("count ~ 0", "poisson", "nothing to estimate"),
    ] {
        assert_refused(Regression::new(formula, &rows()).family(family).model(), words);
    }
}

#[test]
fn numbers_in_other_units_do_not_order_the_levels() -> priorwise::Result<()> {
    let model = |levels: [&str; 3]| {
        let table = Table::parse(&format!("y\n{}\n", levels.join("\n")))?;
        Regression::new("y ~ 1", &table).family("cumulative").model()
    };
    assert_refused(model(["1 year", "6 months", "2 years"]), "is not known");
    model(["1 poor", "2 fair", "3 good"])?;
    model(["6 months", "12 months", "24 months"]).map(drop)
}

#[test]
fn input_past_a_limit_is_refused() -> priorwise::Result<()> {
    let table = Table::default().with("y", 0..6000)?.with("x", 0..6000)?;
    let crossed = Vec::from_iter((1..40).map(|power| format!("I(x + {power})"))).join(" * ");
    for (formula, words) in [
        (format!("y ~ {}x", "(".repeat(10_000)), "nested too deeply"),
        (format!("y ~ I({}x)", "-".repeat(10_000)), "nested too deeply"),
        (format!("y ~ I(x{})", "^x".repeat(10_000)), "nested too deeply"),
        (format!("y ~ x{}", " + x".repeat(100_000)), "longer than"),
        (format!("y ~ {crossed}"), "more than 5000 terms"),
        ("y ~ factor(x)".into(), "past 5000 columns"),
    ] {
        assert_refused(Regression::new(formula, &table).model(), words);
    }
    assert_eq!(Regression::new(format!("y ~ x{}", " + x".repeat(50_000)), &table).design_matrix()?.0.len(), 2);
    Ok(())
}

#[test]
fn no_mutation_of_a_formula_panics() {
    let formulas = [
        "count | weights ( w ) + cens ( censored ) ~ poly ( z , 2 ) * a + ( x || g / b ) + offset ( log ( z ) ) , shape ~ s ( x , k = 4 )",
        "factor ( grade , levels = c ( 0 , 1 , 2 , 3 ) ) ~ 0 + ( a + flag ) ^ 2 - a + ( b | g : c ) + I ( scale ( x ) > - 1 )",
        "cbind ( wins , n - wins ) ~ relevel ( a , ref = 'q' ) / `my var` + s ( z , by = b ) + ( 1 | g )",
    ];
    let words = Vec::from_iter(
        formulas.iter().flat_map(|it| it.split(' ')).chain([".", "é", "1e308", "`", "\"", "!", "TRUE", ";", "sigma"]),
    );
    let (mut rng, table, mut built) = (StdRng::seed_from_u64(1), rows(), 0);
    for _ in 0..3000 {
        let which = rng.random_range(0..3);
        let mut tokens = Vec::from_iter(formulas[which].split(' '));
        for _ in 0..rng.random_range(1..3) {
            let (at, word) =
                (rng.random_range(0..tokens.len()), words.choose(&mut rng).copied().filter(|_| rng.random_bool(0.8)));
            tokens.splice(at..at + rng.random_range(0..2), word);
        }
        let formula = tokens.join(" ");
        match Regression::new(&formula, &table).family(["negbinomial", "categorical", "binomial"][which]).model() {
            Err(Error::Inference(InferenceError::InvalidInput(_)) | Error::File { .. }) => {}
            Err(other) => panic!("{formula}: {other}"),
            Ok(_) => built += 1,
        }
    }
    assert!(built > 50, "{built}");
}
