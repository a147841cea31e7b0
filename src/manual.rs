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
    concepts: "docs/concepts.md",
    distributions: "docs/distributions.md",
    dynamic: "docs/dynamic.md",
    exact: "docs/exact.md",
    files: "docs/files.md",
    long_runs: "docs/long-runs.md",
    model_comparison: "docs/model-comparison.md",
    models: "docs/models.md",
    multilevel: "docs/multilevel.md",
    prediction: "docs/prediction.md",
    sampling: "docs/sampling.md",
    verification: "docs/verification.md",
    released_0_1: "tests/released/0.1.md",
}

#[cfg(feature = "plots")]
pages! {
    diagnostics: "docs/diagnostics.md",
    tutorial: "docs/tutorial.md",
    released_0_1_plots: "tests/released/0.1-plots.md",
}

#[cfg(feature = "formula")]
pages! {
    cookbook: "docs/cookbook.md",
    regression: "docs/regression.md",
}

#[cfg(feature = "stan")]
pages! {
    stan: "docs/stan.md",
}
