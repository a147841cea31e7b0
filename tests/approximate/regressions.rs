//! The expected values are printed by `benches/peers/estimates/reference_values.py`.

use priorwise::table::Table;
use priorwise::{LogDensity, Mle};

use crate::targets::{Regression, Response, assert_near, assert_relative, reference_json};

struct Expected {
    values: &'static [f64],
    errors: &'static [f64],
    log_likelihood: f64,
}

const LINEAR: Expected = Expected {
    values: &[-2.3979412423e+00, 9.3915488446e-01, 2.5145340317e-02],
    errors: &[1.0531362488e+00, 1.9808726768e-01, 8.0606806315e-03],
    log_likelihood: -8.8286700355e+01,
};
const LOGISTIC: Expected = Expected {
    values: &[-1.9356433941e+00, 1.0886002417e+00, 1.2875172788e-02],
    errors: &[2.1120350382e+00, 4.1272413403e-01, 1.6129467789e-02],
    log_likelihood: -3.7111441157e+01,
};
const POISSON: Expected = Expected {
    values: &[-2.3145008960e+00, 9.8836520664e-01, 2.7145349721e-02],
    errors: &[4.9143948715e-01, 1.0125395124e-01, 3.5389069061e-03],
    log_likelihood: -2.2379738186e+02,
};
const KIDIQ: Expected = Expected {
    values: &[-1.1482021142e+01, 5.1268223429e+01, 9.6888921023e-01, -4.8427466512e-01],
    errors: &[1.3757973721e+01, 1.5337580523e+01, 1.4834370968e-01, 1.6221706055e-01],
    log_likelihood: -1.8675428664e+03,
};
const WELLS: Expected = Expected {
    values: &[-2.1393248160e-01, -8.9564395121e-03, 4.6836379691e-01, 4.2820147230e-02],
    errors: &[9.3113372250e-02, 1.0460950277e-03, 4.1591552061e-02, 9.5744896124e-03],
    log_likelihood: -1.9552165847e+03,
};
const COUNTS: Expected = Expected {
    values: &[4.3015588946e+00, 1.2541418191e+00, 7.6696070649e-02, -2.3041026519e-01],
    errors: &[2.9089858556e-02, 4.4230322961e-02, 2.3241990806e-02, 2.3052564778e-02],
    log_likelihood: -1.4317136817e+02,
};
/// Certified by NIST's Statistical Reference Datasets, for the public-domain data of Longley (JASA
/// 62, 1967). The log likelihood follows from the certified residual sum of squares.
const LONGLEY: Expected = Expected {
    values: &[
        -3482258.63459582,
        15.0618722713733,
        -0.035819179292591,
        -2.02022980381683,
        -1.03322686717359,
        -0.0511041056535807,
        1829.15146461355,
    ],
    errors: &[
        890420.383607373,
        84.9149257747669,
        0.0334910077722432,
        0.488399681651699,
        0.214274163161675,
        0.226073200069370,
        455.478499142212,
    ],
    log_likelihood: -109.61743480848,
};

fn check(regression: &Regression, expected: &Expected, seeds: u64) {
    let (rows, columns) = regression.x.shape();
    let is_linear = regression.response == Response::Linear;
    let correction = if is_linear { (rows as f64 / (rows - columns) as f64).sqrt() } else { 1.0 };
    let built = regression.built();
    for (model, seed) in
        [regression as &dyn LogDensity, &built].into_iter().flat_map(|model| (0..seeds).map(move |seed| (model, seed)))
    {
        let estimate = Mle::default().seed(seed).fit(model).unwrap();
        assert!(estimate.is_converged(), "{estimate}");
        let (values, errors) = (estimate.values("beta").unwrap(), estimate.standard_errors("beta").unwrap());
        for index in 0..columns {
            assert_relative(values[index], expected.values[index], 1e-5);
            assert_relative(correction * errors[index], expected.errors[index], 1e-5);
        }
        let free = (columns + usize::from(is_linear)) as f64;
        assert_near(estimate.aic(), 2.0 * free - 2.0 * expected.log_likelihood, 1e-6);
        assert_near(estimate.bic(rows), (rows as f64).ln() * free - 2.0 * expected.log_likelihood, 1e-6);
    }
}

#[test]
fn synthetic_data_agree_with_statsmodels() {
    let column = |of_row: &dyn Fn(f64) -> f64| (0..60).map(|row| of_row(f64::from(row))).collect::<Vec<_>>();
    let columns = [column(&f64::sin), column(&|row| 100.0 + row)];
    let level = |row: f64| 0.8 * row.sin() + 0.03 * row + 1.5 * (7.0 * row).cos();
    check(&Regression::new(Response::Linear, &columns, column(&level)), &LINEAR, 10);
    check(&Regression::new(Response::Logistic, &columns, column(&|row| f64::from(level(row) > 1.0))), &LOGISTIC, 10);
    check(&Regression::new(Response::Poisson, &columns, column(&|row| level(row).exp().floor())), &POISSON, 10);
}

#[test]
fn longley_agrees_with_nist() {
    let table = Table::parse(include_str!("longley.csv")).unwrap();
    let columns = ["GNPDEFL", "GNP", "UNEMP", "ARMED", "POP", "YEAR"].map(|name| table.numbers(name).unwrap());
    check(&Regression::new(Response::Linear, &columns, table.numbers("TOTEMP").unwrap()), &LONGLEY, 10);
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn public_data_agree_with_statsmodels() {
    let read = |file: &str, field: &str| -> Vec<f64> {
        serde_json::from_value(reference_json(&format!("posteriordb/data/{file}.json"))[field].clone()).unwrap()
    };
    let [school, iq, score] = ["mom_hs", "mom_iq", "kid_score"].map(|field| read("kidiq", field));
    let both = school.iter().zip(&iq).map(|(school, iq)| school * iq).collect();
    check(&Regression::new(Response::Linear, &[school, iq, both], score), &KIDIQ, 3);
    let columns = ["dist", "arsenic", "educ"].map(|field| read("wells_data", field));
    check(&Regression::new(Response::Logistic, &columns, read("wells_data", "switched")), &WELLS, 3);
    let columns =
        [1, 2, 3].map(|power| read("GLMM_Poisson_data", "year").iter().map(|year| year.powi(power)).collect());
    check(&Regression::new(Response::Poisson, &columns, read("GLMM_Poisson_data", "C")), &COUNTS, 3);
}
