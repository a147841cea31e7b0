//! The Rust blocks of the manual, and of each released one, run as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    approximations: "docs/approximations.md",
    conjugate: "docs/conjugate.md",
    cookbook: "docs/cookbook.md",
    diagnostics: "docs/diagnostics.md",
    distributions: "docs/distributions.md",
    dynamic: "docs/dynamic.md",
    files: "docs/files.md",
    gibbs_planner: "docs/gibbs-planner.md",
    graphical_models: "docs/graphical-models.md",
    long_runs: "docs/long-runs.md",
    model_comparison: "docs/model-comparison.md",
    models: "docs/models.md",
    point_estimates: "docs/point-estimates.md",
    prediction: "docs/prediction.md",
    regression: "docs/regression.md",
    sampling: "docs/sampling.md",
    structure: "docs/structure.md",
    verification: "docs/verification.md",
    released_0_1: "tests/released/0.1.md",
}

#[cfg(feature = "plots")]
pages! {
    plots: "docs/plots.md",
    tutorial: "docs/tutorial.md",
    released_0_1_plots: "tests/released/0.1-plots.md",
}

#[cfg(feature = "stan")]
pages! {
    stan: "docs/stan.md",
}
