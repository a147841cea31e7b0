//! Latent classes that are summed out, against the sum over every assignment.

use priorwise::model::*;
use priorwise::samplers::Weights;
use priorwise::samplers::random::streams;
use priorwise::verify::{Experiment, Geweke};
use priorwise::{Gibbs, LogDensity, Mechanism, Result, Sampling};

use crate::assert_refused;

const Y: [f64; 5] = [0.3, 2.0, 1.1, -0.4, 2.6];
const SERIES: [usize; 5] = [1, 0, 1, 1, 0];

fn emit(m: &Builder, state: Expr, states: usize) {
    let means = m.params("means", states, StudentT::new(4.0, 1.0, 1.0));
    m.observe("y", Normal::new(means.lookup(state), m.param("sd", HalfNormal::new(1.0))), Y);
}

/// A matrix for each step, of which that into the third state has a zero.
fn varying(m: &Builder) -> Expr {
    let logits = m.params("slopes", (3, 3), Normal::new(0.0, 1.0)) * Expr::from(Y).reshape((5, 1, 1));
    let weights = logits.exp() * Expr::from([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0]).reshape((3, 3));
    weights / weights.sum_along(2).new_axis(2)
}

const CASES: [fn(&Builder); 8] = [
    |m| emit(m, m.params("z", 5, Categorical::new(m.params("weights", 3, Dirichlet::new(1.0)))), 3),
    // A zero rules a class out, some rows read no class, and a prior reads one.
    |m| {
        let z = m.params("z", 3, Bernoulli::new(m.param("share", Beta::new(2.0, 2.0))));
        let rate = m.params("rate", 3, LogNormal::new(z, 1.0));
        m.observe("y", Poisson::new(Expr::concat([z * rate, rate.sum()]).gather(&[0, 1, 2, 3, 1])), [0, 2, 0, 4, 0]);
    },
    // Classes within classes, and a single one.
    |m| {
        let p = m.params("p", 2, Uniform::new(0.0, 1.0));
        let site = m.params("site", 3, Bernoulli::new(p.at(0)));
        let visit = m.params("visit", 5, Bernoulli::new(site.gather(&[0, 0, 1, 2, 2]) * p.at(1)));
        emit(m, visit * m.param("matters", Bernoulli::new(0.7)), 2);
    },
    // An argument that leaves its domain in one class.
    |m| {
        let (z, sd) = (m.params("z", 5, Bernoulli::new(0.4)), m.param("sd", Normal::new(0.0, 1.0)));
        m.observe("y", Normal::new(0.0, z.select(sd, 1.0 + sd.square())), Y);
    },
    |m| emit(m, m.params("z", 5, MarkovChain::new([0.2, 0.8], m.params("moves", (2, 2), Dirichlet::new(1.0)))), 2),
    |m| emit(m, m.param("z", MarkovChain::new([1.0, 0.0, 0.0], varying(m))), 3),
    |m| {
        let initial = m.params("initial", (2, 3), Dirichlet::new(1.0));
        emit(m, m.param("z", MarkovChain::for_each(&SERIES, initial, varying(m))), 3);
    },
    |m| {
        let moves = m.params("moves", (2, 2), Dirichlet::new(1.0));
        let z = m.param("z", MarkovChain::for_each(&SERIES, [0.5, 0.5], moves));
        m.observe(
            "count",
            PoissonLog::new(z + m.param("a", Normal::new(0.0, 1.0))),
            [Some(1.0), None, Some(4.0), None, Some(0.0)],
        );
        emit(m, z, 2);
    },
];

/// `point` with every assignment of the classes.
fn assignments(model: &Model, point: &[f64]) -> Vec<Vec<f64>> {
    let mut all = vec![point.to_vec()];
    for parameter in model.space().parameters().iter().filter(|it| it.support.is_discrete()) {
        for at in parameter.unconstrained.clone() {
            let states = || (0..=parameter.support.bounds().1 as u8).map(f64::from);
            all = all.iter().flat_map(|x| states().map(|state| [&x[..at], &[state], &x[at + 1..]].concat())).collect();
        }
    }
    all
}

#[test]
fn the_density_is_the_sum_and_the_draws_are_its_terms() -> Result<()> {
    for ((case, write), mut rng) in CASES.iter().enumerate().zip(streams(1)) {
        let model = Model::build(write)?;
        let chart = model.compiled().and_then(|it| it.summed_out()).unwrap_or_else(|| panic!("case {case}"));
        let (mut own, mut view) = (model.evaluator().unwrap(), chart.view());
        let mut standard = Vec::from_iter((0..model.space().dimension()).map(|k| (3.0 * k as f64 - 0.9).sin()));
        let mut position = vec![0.0; chart.space().dimension()];
        view.enter(&standard, &mut position);
        let (all, mut gradient) = (assignments(&model, &standard), position.clone());
        let total = view.gradient(&position, Weights::POSTERIOR, &mut gradient);
        for (index, slope) in gradient.iter().enumerate() {
            let [ahead, behind] = [1e-5, -1e-5].map(|step| {
                let mut moved = position.clone();
                moved[index] += step;
                view.log_density(&moved, Weights::POSTERIOR)
            });
            assert!((slope - (ahead - behind) / 2e-5).abs() < 1e-6, "case {case}: {gradient:?}");
        }
        // What whitening adds is the same for every assignment.
        let terms = Vec::from_iter(all.iter().map(|x| own.log_density(x, Weights::POSTERIOR).exp()));
        let (sum, mut counts) = (terms.iter().sum::<f64>(), vec![0.0; all.len()]);
        assert!(chart.describe().contains("whitened") || (sum.ln() - total).abs() < 1e-10, "case {case}");
        for _ in 0..20_000 {
            let change = view.leave(&position, Some(&mut rng), &mut standard);
            assert!((total + change - own.log_density(&standard, Weights::POSTERIOR)).abs() < 1e-9, "case {case}");
            counts[all.iter().position(|x| x.iter().zip(&standard).all(|(a, b)| (a - b).abs() < 1e-9)).unwrap()] += 1.0;
        }
        for (count, expected) in counts.iter().zip(terms.iter().map(|term| 20_000.0 * term / sum)) {
            assert!((count - expected).abs() < 4.5 * expected.sqrt() + 3.0, "case {case}: {count} for {expected}");
        }
    }
    Ok(())
}

#[test]
fn a_run_agrees_with_gibbs_and_says_what_it_did() -> Result<()> {
    let model = Model::build(CASES[1])?;
    let run = Sampling::new(&model).seed(1).draws(5000);
    let (summed, swept) = (run.clone().run()?, run.without(Mechanism::Structure).run()?);
    assert!(summed.to_string().contains("with z summed out") && !swept.to_string().contains("summed out"));
    for name in ["share", "z[1]", "z[3]"] {
        let error = |fit: &priorwise::Fit| priorwise::diagnostics::mcse_mean(&fit.element(name).unwrap()).unwrap();
        assert!((summed.mean(name)? - swept.mean(name)?).abs() < 4.0 * error(&summed).hypot(error(&swept)), "{name}");
    }
    Ok(())
}

#[test]
fn a_row_of_no_weight_rules_nothing_out() -> Result<()> {
    let build = |y: Observations| {
        Model::build(|m| {
            let (z, top) = (m.params("z", 3, Bernoulli::new(0.5)), m.param("top", LogNormal::new(0.0, 1.0)));
            m.observe("count", Poisson::new(z * top), y.clone());
            m.observe("size", Uniform::new(0.0, top), y);
        })
    };
    let weighted = build(Observations::from(vec![Some(0.0), Some(2.0), Some(1.0)]).weighted([1.0, 0.0, 1.0]))?;
    let (missing, x) = (build(vec![Some(0.0), None, Some(1.0)].into())?, [1.0, 0.0, 1.0, 1.5]);
    assert!((weighted.log_density(&x) - missing.log_density(&x)).abs() < 1e-12);
    assert_eq!(weighted.log_density(&[1.0, 0.0, 1.0, 0.5]), f64::NEG_INFINITY);
    Ok(())
}

#[test]
fn gibbs_keeps_what_is_conjugate_or_coupled() -> Result<()> {
    let conjugate = Model::build(|m| {
        let z = m.params("z", 5, Bernoulli::new(m.param("share", Beta::new(1.0, 1.0))));
        m.observe("y", Normal::new(m.params("means", 2, Normal::new(0.0, 1.0)).lookup(z), 1.0), Y);
    })?;
    let coupled = Model::build(|m| emit(m, m.params("z", 5, Bernoulli::new(0.5)).sum().broadcast(5), 6))?;
    let lagged = Model::build(|m| {
        let z = m.params("z", 6, MarkovChain::new([0.5, 0.5], m.params("moves", (2, 2), Dirichlet::new(1.0))));
        emit(m, z.slice(1..) + z.slice(..5), 3);
    })?;
    assert!([conjugate, coupled, lagged].iter().all(|model| model.compiled().unwrap().summed_out().is_none()));
    Ok(())
}

#[test]
fn a_chain_is_the_hidden_markov_distribution() -> Result<()> {
    let moves = |m: &Builder| m.params("moves", (2, 2), Dirichlet::new(1.0));
    let whole = Model::build(|m| {
        m.observe("y", HiddenMarkov::new([0.2, 0.8], moves(m), [Normal::new(0.0, 1.0), Normal::new(2.0, 1.0)]), Y);
    })?;
    let written = Model::build(|m| {
        m.observe("y", Normal::new(2.0 * m.params("z", 5, MarkovChain::new([0.2, 0.8], moves(m))), 1.0), Y);
    })?;
    let (chart, x) = (written.compiled().and_then(|it| it.summed_out()).unwrap(), [0.9, 0.3, 0.1, 0.7]);
    assert!((chart.log_density(&x) - whole.log_density(&x)).abs() < 1e-12);
    Ok(())
}

#[test]
fn whole_paths_pass_gewekes_test() -> Result<()> {
    let build = |y: &[f64]| {
        Model::build(|m| {
            let z = m
                .param("z", MarkovChain::for_each(&SERIES, [0.3, 0.7], m.params("moves", (2, 2), Dirichlet::new(1.0))));
            m.observe("y", Normal::new(m.params("means", 2, Normal::new(0.0, 1.0)).lookup(z), 1.0), y);
        })
    };
    assert!(Gibbs::default().plan(&build(&Y)?)?.to_string().contains("z: exact draw of the whole path"));
    let outcome =
        Geweke::default().chains(150).rounds(6).seed(1).run(&Experiment::new(&Y[..], build).with(Gibbs::default()))?;
    assert!(outcome.passed(), "{outcome}");
    Ok(())
}

#[test]
fn mistakes_are_named() {
    let square = |values: [f64; 4]| Expr::from(values).reshape((2, 2));
    assert_refused(|m| m.params("z", 3, MarkovChain::new([1.0], square([0.5; 4]))), "1 initial probabilities");
    assert_refused(|m| m.params("z", 3, MarkovChain::new([0.5; 2], square([0.9, 0.1, 0.9, 0.1]))), "sums to 1.8");
    assert_refused(|m| m.param("z", MarkovChain::new([0.5; 2], square([0.5; 4]))), "MarkovChain");
    assert_refused(|m| m.params("z", 3, MarkovChain::for_each(&SERIES, [0.5; 2], square([0.5; 4]))), "vector of 5");
}
