//! Solutions and their gradients against closed forms and published values.

use priorwise::model::*;
use priorwise::table::Groups;
use priorwise::{Error, Result, Sampling};

use crate::{assert_refused, assert_same, evaluate};

const TIMES: [f64; 5] = [2.0, 0.0, 0.3, 7.0, 2.0];

#[test]
fn growth_and_oscillation_have_their_closed_forms_in_any_units() {
    for unit in [1.0, 1e-12, 1e15] {
        let logistic = |x: Expr| Ode::new(x.at(0), |_, y: Expr| x.at(1) * y * (1.0 - y / x.at(2))).solve(&TIMES);
        let known = |x: Expr| x.at(2) / (1.0 + (x.at(2) / x.at(0) - 1.0) * (-x.at(1) * TIMES).exp());
        assert_same(&[0.1 * unit, 1.3, 4.0 * unit], logistic, known, 1e-6);
    }
    let spring = |x: Expr| {
        Ode::new([x.at(0), 0.0.into()], |_, y: Expr| [y.at(1), -x.at(1).square() * y.at(0)])
            .start(-1.0)
            .solve(&TIMES)
            .column(0)
    };
    assert_same(&[2.0, 1.7], spring, |x| x.at(0) * (x.at(1) * (Expr::from(TIMES) + 1.0)).cos(), 1e-6);
}

/// The integral of a function's derivative is its change, whether it has a series or not.
#[test]
fn every_function_can_drive_a_state() {
    type Pair = (fn(Expr) -> Expr, fn(Expr) -> Expr);
    let pairs: [Pair; 20] = [
        (Expr::exp, Expr::exp_m1),
        (|u| u.exp_m1() + 1.0, Expr::exp),
        (Expr::ln, |u| u * u.ln() - u),
        (Expr::ln_1p, |u| (u + 1.0) * u.ln_1p() - u),
        (Expr::sqrt, |u| u.pow(1.5) / 1.5),
        (|u| u.pow(-2.5), |u| u.pow(-1.5) / -1.5),
        (|u| Expr::from(3.0).pow(u), |u| Expr::from(3.0).pow(u) / 3_f64.ln()),
        (|u| u.pow(u) * (u.ln() + 1.0), |u| u.pow(u)),
        (Expr::logistic, Expr::softplus),
        (|u| u.softplus() * u.logistic(), |u| 0.5 * u.softplus().square()),
        (Expr::sin, |u| -u.cos()),
        (|u| (0.3 * u).tan(), |u| (0.3 * u).cos().ln() / -0.3),
        (Expr::tanh, |u| u.cosh().ln()),
        (|u| u.sinh() * u.cosh(), |u| 0.5 * u.sinh().square()),
        (Expr::atan, |u| u * u.atan() - 0.5 * u.square().ln_1p()),
        (|u| u.erf() - u.erfc(), |u| u * (2.0 * u.erf() - 1.0) + (-u * u).exp() * std::f64::consts::FRAC_2_SQRT_PI),
        (|u| (u - 2.0).abs(), |u| 0.5 * (u - 2.0) * (u - 2.0).abs()),
        (
            |u| u.min(2.0) + 3.0 * u.max(1.0),
            |u| 2.0 * u * u - (u.max(2.0) - 2.0).square() / 2.0 - 1.5 * (u.min(1.0) - 1.0).square(),
        ),
        (|u| (u + 1.0) / (u * u + 2.0 * u), |u| 0.5 * (u * u + 2.0 * u).ln()),
        (Expr::digamma, Expr::lgamma),
    ];
    for (rate, integral) in pairs {
        let solved = |x: Expr| {
            Ode::new([x.at(0), 1.0.into()], |_, y: Expr| [x.at(1), x.at(1) * rate(y.at(0))]).solve(&[3.0]).at(1)
        };
        let known = |x: Expr| 1.0 + integral(x.at(0) + 3.0 * x.at(1)) - integral(x.at(0));
        assert_same(&[0.4, 1.1], solved, known, 1e-6);
    }
}

#[test]
fn no_step_passes_over_a_pulse() {
    let total = |rate: &dyn Fn(Expr) -> Expr| Ode::new(1.0, |t, _| rate(t)).solve(&[100.0]);
    for width in [1.0, 1e-3] {
        let bell = |x: Expr| total(&|t| (-((t - 37.0) / x.at(0)).square()).exp() / width);
        assert_same(&[width], bell, |x| 1.0 + x * std::f64::consts::PI.sqrt() / width, 1e-6);
    }
    let plateau = |x: Expr| total(&|t| (50.0 * (t - x.at(0))).logistic() - (50.0 * (t - x.at(1))).logistic());
    assert_same(&[37.0, 38.0], plateau, |x| 1.0 + x.at(1) - x.at(0), 1e-6);
    let daily = |x: Expr| total(&|t| (t * std::f64::consts::TAU).cos().greater(x.at(0)));
    assert_same(&[0.99], daily, |x| 1.0 + 100.0 * x.acos() / std::f64::consts::PI, 1e-6);
}

#[test]
fn a_rate_may_have_no_series_at_the_start() {
    let solved = |x: Expr| Ode::new([0.0, 0.0], |_, y: Expr| [x.at(0), y.at(0).pow(x.at(1))]).solve(&[2.0]).at(1);
    for power in [0.5, 1.0, 2.0, 3.7] {
        assert_same(&[1.3, power], solved, |x| 2.0 * (2.0 * x.at(0)).pow(x.at(1)) / (x.at(1) + 1.0), 1e-6);
    }
}

#[test]
fn a_power_may_start_or_end_at_any_time() {
    for at in (1..40).map(|step| 0.047 * f64::from(step)) {
        let lagged = |x: Expr| Ode::new(0.0, |t: Expr, _| (t - x.at(0)).max(0.0).pow(x.at(1))).solve(&[5.0]);
        assert_same(&[at, 1.5], lagged, |x| (5.0 - x.at(0)).pow(x.at(1) + 1.0) / (x.at(1) + 1.0), 1e-6);
        let tank = |x: Expr| Ode::new(4.0, |_, y: Expr| -x * y.max(0.0).sqrt()).solve(&[1.0, 24.0]) + 1.0;
        assert_same(&[0.4 + at], tank, |x| (2.0 - 0.5 * x.at(0) * [1.0, 24.0]).max(0.0).square() + 1.0, 1e-6);
    }
}

#[test]
fn a_hill_function_may_read_a_state_at_zero() {
    type Effect = fn(Expr, Expr) -> Expr;
    let forms: [Effect; 3] =
        [|c, n| c.pow(n) / (1.0 + c.pow(n)), |c, n| 1.0 / (1.0 + c.recip().pow(n)), |c, n| (n * c.ln()).logistic()];
    for (effect, floor) in forms.into_iter().flat_map(|effect| [(effect, 0.0), (effect, 1e-6)]) {
        for rate in (1..20).map(|step| 0.26 * f64::from(step)) {
            // Its integral over a decay from 10 to nothing.
            let fading = |x: Expr| {
                let rates = |_, y: Expr| [-x.at(0) * y.at(0), effect(y.at(0), x.at(1))];
                Ode::new([10.0, 0.0], rates).floor(floor).solve(&[500.0]).at(1)
            };
            assert_same(&[rate, 1.5], fading, |x| Expr::from(10.0).pow(x.at(1)).ln_1p() / (x.at(0) * x.at(1)), 1e-6);
        }
        let rising =
            |x: Expr| Ode::new([0.0, 1.0], |_, y: Expr| [x.at(0), effect(y.at(0), 2.0.into())]).solve(&[3.0]).at(1);
        assert_same(&[0.7], rising, |x| 4.0 - (3.0 * x).atan() / x, 1e-6);
    }
}

#[test]
fn a_state_at_rest_still_has_its_gradient() {
    let decay = |x: Expr| Ode::new(x.at(0), |_, y: Expr| x.at(2) * (x.at(1) - y)).solve(&TIMES);
    assert_same(&[3.0, 3.0, 2.0], decay, |x| x.at(1) + (x.at(0) - x.at(1)) * (-x.at(2) * TIMES).exp(), 1e-6);
}

#[test]
fn a_rate_may_jump_while_the_state_is_zero() {
    let filling = |x: Expr| {
        Ode::new(0.0, |t: Expr, y: Expr| t.less(1.0).select(0.0, x.at(0)) - x.at(1) * y).solve(&[0.5, 3.0]).at(1)
    };
    assert_same(&[2.0, 0.7], filling, |x| x.at(0) / x.at(1) * (1.0 - (-2.0 * x.at(1)).exp()), 1e-6);
}

#[test]
fn the_gradient_follows_a_switch_that_parameters_move() {
    let lagged =
        |x: Expr| Ode::new(0.0, |t: Expr, y| t.less(x.at(0)).select(3.0, 0.0) - x.at(1) * y).solve(&[0.5, 5.0]).at(1);
    let known = |x: Expr| 3.0 / x.at(1) * (1.0 - (-x.at(1) * x.at(0)).exp()) * (x.at(1) * (x.at(0) - 5.0)).exp();
    assert_same(&[1.3, 0.4], lagged, known, 1e-6);
    assert_same(&[0.5, 0.4], lagged, known, 1e-6);
    for after in [3.0, 0.0] {
        let level = |x: Expr| Ode::new(0.1, |_, y: Expr| y.less(x.at(1)).select(x.at(0) * y, after)).solve(&[5.0]);
        assert_same(&[1.5, 2.0], level, |x| x.at(1) + after * (5.0 - (10.0 * x.at(1)).ln() / x.at(0)), 1e-6);
    }
}

#[test]
fn small_states_keep_three_digits() {
    let decay = |x: Expr| Ode::new(1.0, |_, y| -x * y).solve(&[50.0]).ln();
    assert_same(&[1.0], decay, |x| -50.0 * x, 1e-3);
    let rebound = |x: Expr| Ode::new(1.0, |t, y| (t - x) * y).solve(&[20.0]);
    assert_same(&[10.0], rebound, |x| (200.0 - 20.0 * x).exp(), 1e-3);
    let mixed = |x: Expr| Ode::new([1e9, 1e-9], |_, y: Expr| [-1e-3 * y.at(0), x * y.at(1)]).solve(&[3.0]).at(1).ln();
    for rate in [-2.0, 2.0] {
        assert_same(&[rate], mixed, |x| 3.0 * x + 1e-9_f64.ln(), 1e-6);
    }
    assert_same(&[1e-40], |x| Expr::root(1.0, |z| z.square() - x).ln(), |x| 0.5 * x.ln(), 1e-9);
    assert_same(&[1.0], |x| Expr::root(0.7, |z| z.exp() - x), |x| x.ln(), 1e-9);
}

#[test]
fn a_spent_state_can_make_an_equation_stiff() {
    let dosed = |x: Expr| {
        let rates = |_, y: Expr| [-x.at(0) * y.at(0), 4.0 * x.at(0) * y.at(0) - x.at(1) * y.at(1)];
        Ode::new([0.25, 0.0], rates).solve(&[24.0]).at(1)
    };
    assert_same(&[1e6, 0.5], dosed, |x| x.at(0) / (x.at(0) - x.at(1)) * (-24.0 * x.at(1)).exp(), 1e-4);
}

#[test]
fn a_state_may_die_away_into_the_rounding_of_another() {
    for floor in [0.0, 1e-3] {
        let spring = |x: Expr| {
            let rates = |_, y: Expr| [y.at(1), x.at(1) * (x.at(0) - y.at(0)) - y.at(1)];
            Ode::new([0.0, 0.0], rates).floor(floor).solve(&[1000.0]).at(0)
        };
        assert_same(&[3.3, 7.0], spring, |x| x.at(0), 1e-6);
    }
}

#[test]
fn a_linear_system_follows_the_matrix_exponential_even_if_it_is_stiff() {
    for fast in [1.0, 1e7] {
        let x = [-fast, 0.9 * fast, 0.1, 0.3, -0.8, 0.4, 0.2, 0.1, -0.5, 1.0, 2.0, 0.5];
        let solved = |x: Expr| Ode::new(x.slice(9..), |_, y| x.slice(..9).reshape((3, 3)).matmul(y)).solve(&[3.0]);
        assert_same(&x, solved, |x| (3.0 * x.slice(..9).reshape((3, 3))).matrix_exp().matmul(x.slice(9..)), 1e-6);
    }
    let rotation = |x: Expr| Expr::concat([0.0.into(), x, -x, 0.0.into()]).reshape((2, 2)).matrix_exp().column(0);
    assert_same(&[20.0], rotation, |x| Expr::concat([x.cos(), x.sin()]), 1e-12);
}

/// The values at 40 and 1e5 are SciPy's, by Radau at a tolerance of 1e-12, with its sensitivity equation for the first
/// rate.
#[test]
fn robertsons_reactions_match_scipy() {
    let solved = evaluate(&[0.04, 1e4, 3e7], |k| {
        let rates = |_, y: Expr| {
            let (forward, back, loss) = (k.at(0) * y.at(0), k.at(1) * y.at(1) * y.at(2), k.at(2) * y.at(1).square());
            [back - forward, forward - back - loss, loss]
        };
        Ode::new([1.0, 0.0, 0.0], rates).solve(&[40.0, 1e5])
    });
    let known: [[f64; 2]; 6] = [
        [0.71582706872, -4.2475587717],
        [0.017865921142, -0.79304712812],
        [9.1855347646e-06, 4.5911962493e-05],
        [7.2747514684e-08, -1.4688907582e-06],
        [0.28416374575, 4.2475128597],
        [0.98213400611, 0.79304859701],
    ];
    for ((value, gradient), [known, slope]) in solved.iter().zip(known) {
        assert!((value / known - 1.0).abs() < 1e-6 && 0.04 * (gradient[0] - slope).abs() < 1e-6 * known, "{solved:?}");
    }
}

#[test]
fn subjects_have_their_own_parameters_times_and_doses() {
    let subjects = Groups::of(&["b", "a", "a", "b", "a", "b", "a"]);
    let (times, doses) = ([0.0, 1.0, 0.0, 5.0, 2.0, 2.5, 4.0], [10.0, 0.0, 3.0, 0.0, 4.0, 0.0, 0.0]);
    let parameters = |x: Expr| x.reshape((3, 2)).labelled((["c", "b", "a"], ["ka", "ke"]));
    let solved = |x: Expr| {
        let rates = |_, y: Expr, p: Expr| [-p.level("ka") * y.at(0), p.level("ka") * y.at(0) - p.level("ke") * y.at(1)];
        Ode::for_each(&subjects.indices, parameters(x), [0.0, 0.0], rates).doses(0, &doses).solve(&times).column(1)
    };
    let known = |x: Expr| {
        Expr::concat((0..7).map(|row| {
            let [ka, ke] = [0, 3].map(|column| x.at(column + 2 - subjects.indices[row]));
            let earlier =
                (0..7).filter(|&other| subjects.indices[other] == subjects.indices[row] && times[other] < times[row]);
            let level = |since: f64| ka / (ka - ke) * ((-ke * since).exp() - (-ka * since).exp());
            earlier.map(|other| doses[other] * level(times[row] - times[other])).sum::<Expr>()
        }))
    };
    assert_same(&[9.0, 1.5, 0.9, 9.0, 0.2, 0.4], solved, known, 1e-6);
}

#[test]
fn events_at_one_time_go_in_the_order_of_their_rows() {
    let solved = |x: Expr| {
        let ode = Ode::for_each(&[0; 4], x.slice(..1), x.slice(1..).reshape((1, 1)), |_, y: Expr, _| -y);
        ode.events(&[None, Some(2.0), None, None], |power, y, p| p.at(0).pow(power) * y)
            .doses(0, &[0.0, 0.0, 1.0, 0.0])
            .solve(&[1.0, 1.0, 1.0, 2.0])
    };
    let known = |x: Expr| {
        let (before, after) = (x.at(1) * (-1_f64).exp(), x.at(1) * (-1_f64).exp() * x.at(0).square());
        Expr::from([before, after, after + 1.0, (after + 1.0) * (-1_f64).exp()])
    };
    assert_same(&[3.0, 5.0], solved, known, 1e-6);
}

#[test]
fn a_solution_that_blows_up_is_rejected_and_counted() -> Result<()> {
    let model = Model::build(|m| {
        let rate = m.param("rate", Uniform::new(0.0, 2.0));
        m.observe(
            "y",
            Normal::new(Ode::new(1.0, |_, y: Expr| rate * y.square()).solve(&[1.0]).recip().at(0), 1.0),
            0.0,
        );
    })?;
    let fit = Sampling::new(&model).seed(1).chains(2).warmup(20).draws(20).run()?;
    assert!(fit.invalid_evaluations() > 0 && fit.quantile("rate", 1.0)? < 1.0 + 1e-5);
    Ok(())
}

#[test]
fn a_run_fails_if_the_tolerance_could_bias_it() -> Result<()> {
    let run = |tolerance: f64| {
        let model = Model::build(|m| {
            let speed = m.param("speed", Uniform::new(0.9, 1.1));
            let path = Ode::new([1.0, 0.0], |_, y: Expr| [speed * y.at(1), -speed * y.at(0)])
                .tolerance(tolerance)
                .solve(&[5.0]);
            m.observe("y", Normal::new(path.at(0), 0.001), 5_f64.cos());
        });
        Sampling::new(&model?).seed(1).run()
    };
    assert!((run(1e-7)?.mean("speed")? - 1.0).abs() < 1e-4);
    assert!(
        matches!(run(0.03), Err(Error::NotConverged(fit)) if fit.verdict().to_string().contains("smaller `tolerance`"))
    );
    Ok(())
}

#[test]
fn roots_have_implicit_gradients() {
    assert_same(&[5e20], |x| Expr::root(1.0, |y| y.square() - x.at(0)), Expr::sqrt, 1e-12);
    assert_same(&[1e-3], |x| Expr::root(30.0, |y| y.exp() - x.at(0)), Expr::ln, 1e-12);
    let pair = |x: Expr| Expr::root([3.0, 0.0], |y| [1e9 * (y.sum() - x.at(0)), y.at(0) * y.at(1) - x.at(1)]);
    assert_same(
        &[5.0, 2.0],
        pair,
        |x| 0.5 * (x.at(0) + (x.at(0).square() - 4.0 * x.at(1)).sqrt() * [1.0, -1.0]),
        1e-12,
    );
}

#[test]
fn mistakes_are_named() {
    let decay = || Ode::new([1.0, 2.0], |_, y: Expr| -y);
    assert_refused(|_| decay().solve(&[1.0, -1.0]), "the time in row 2 is -1");
    assert_refused(|_| decay().doses(0, &[1.0]).solve(&[1.0, 2.0]), "1 rows of doses or events for 2 times");
    assert_refused(|_| decay().doses(2, &[1.0]).solve(&[1.0]), "in a differential equation");
    assert_refused(|_| decay().tolerance(0.0).solve(&[1.0]), "the tolerance is 0");
    assert_refused(|_| Ode::new([1.0, 2.0], |_, y: Expr| y.at(0)).solve(&[1.0]), "must give 2 values");
    assert_refused(|_| Ode::new(1.0, |_, y: Expr| y.square()).solve(&[2.0]), "differential equation");
    assert_refused(|_| Expr::root(1.0, |x| x.square() + 1.0), "no root");
    assert_refused(|_| Expr::root(1.0, |x| x.square() + 1e-32), "no root");
    assert_refused(|_| Ode::new(1.0, |_, y| y).floor(-1.0).solve(&[1.0]), "the floor is -1");
    assert_refused(|_| Expr::from([1.0, 2.0]).matrix_exp(), "square matrix");
}
