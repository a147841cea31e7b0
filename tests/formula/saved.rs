//! Saving and loading.

use std::fs;

use priorwise::formula::Method;
use priorwise::table::Table;
use priorwise::{Regression, RegressionFit, Result};

use crate::{assert_near, assert_refused, fixture, rows};

fn short(formula: &str, method: Method) -> RegressionFit {
    Regression::new(formula, &rows()).method(method).draws(10).seed(1).run().unwrap()
}

#[test]
fn a_loaded_fit_prints_and_predicts_as_it_did() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let table = rows().with("g", 0..120)?;
    for method in [Method::Sampling, Method::MeanField, Method::MaximumLikelihood] {
        let fit = short("y ~ scale(`my var`) * a + poly(x, 2) + s(z) + (x | g)", method);
        fit.save(&folder)?;
        let loaded = RegressionFit::load(&folder)?;
        assert_eq!(format!("{loaded:#}"), format!("{fit:#}"));
        assert_eq!(loaded.predict(&table).predictive()?, fit.predict(&table).predictive()?);
        assert_eq!(loaded.conditional_effect("z")?.draws, fit.conditional_effect("z")?.draws);
        assert_refused(loaded.fitted().expected(), "none of its rows");
    }
    Ok(())
}

#[test]
fn saving_replaces_only_what_it_wrote() -> Result<()> {
    let (fit, folder) = (short("y ~ x", Method::Sampling), tempfile::tempdir().unwrap());
    let path = |name: &str| folder.path().join(name);
    for name in ["fit.json", "chain_1.csv", "chain_7.csv", "chain_2_config.json"] {
        fs::write(path(name), "mine").unwrap();
        assert_refused(fit.save(&folder), name);
        assert!(fs::read_to_string(path(name)).unwrap() == "mine" && fs::read_dir(&folder).unwrap().count() == 1);
        fs::remove_file(path(name)).unwrap();
    }
    fs::write(path("notes.txt"), "mine").unwrap();
    fit.save(&folder).and_then(|()| fit.save(&folder))?;
    assert_eq!(fs::read_to_string(path("notes.txt")).unwrap(), "mine");
    short("y ~ z", Method::Sampling).write_stan_csv(&folder)?;
    assert_refused(fit.save(&folder), "was changed since");
    assert_refused(RegressionFit::load(&folder), "of another fit");
    Ok(())
}

#[test]
fn a_damaged_or_later_file_is_refused() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    short("y ~ x", Method::Sampling).save(&folder)?;
    let (path, text) = (folder.path().join("fit.json"), fs::read_to_string(folder.path().join("fit.json")).unwrap());
    for (text, words) in
        [(text.replace("\"version\": 1", "\"version\": 2"), "later version"), (text[..300].into(), "damaged")]
    {
        fs::write(&path, text).unwrap();
        assert_refused(RegressionFit::load(&folder), words);
    }
    Ok(())
}

/// The folder is never rewritten.
#[test]
fn format_1_predicts_what_it_did() -> Result<()> {
    let [table, known] = ["new.csv", "predicted.csv"].map(|name| Table::read(fixture("format_1").join(name)).unwrap());
    let means = RegressionFit::load(fixture("format_1"))?.predict(&table).expected()?.means("few")?;
    assert_eq!(means.len(), 3);
    means.iter().zip(known.numbers("mean")?).for_each(|(&own, known)| assert_near(own, known, 1e-9 * known));
    Ok(())
}
