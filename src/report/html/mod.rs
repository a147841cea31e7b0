//! A run as one web page that needs no scripts and no network.

mod order;

use std::path::Path;

use rayon::prelude::*;

use self::order::Element;
use super::Plot;
use super::markup::{self, escaped};
use crate::conjugate::Marginal;
use crate::diagnostics::{Summary, Verdict};
use crate::draws::Draws;
use crate::error::Result;
use crate::run::Fit;

/// The elements that get plots of their own, and a row in the open part of the table.
const MOST_PLOTTED: usize = 20;
const MOST_ROWS: usize = 2000;
const MOST_FORESTS: usize = 8;
const MOST_FOREST_ROWS: usize = 20;
const MOST_FOREST_COLUMNS: usize = 6;
const MOST_PAIRED: usize = 3;
const LONGEST_NAME: usize = 80;
const LONGEST_SENTENCE: usize = 2000;

/// A self-contained HTML page: the verdict, the summary and plots. If the run converged the top-level
/// parameters come first, and otherwise the worst elements.
///
/// Apart from the plots that you add, it stays under 5 MB for any draws, and says what it leaves out.
/// [`Fit::write_report`] and [`Draws::write_report`] write it with the defaults.
///
/// ```
/// use priorwise::draws::{Draws, Layout};
/// use priorwise::report::Report;
///
/// let draws = Draws::new(Layout::scalars(&["mu"])?, vec![vec![0.3, 0.1, 0.4], vec![0.1, 0.5, 0.9]])?;
/// assert!(Report::from(&draws).title("A short run").html()?.contains("Not converged"));
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report<'a> {
    draws: &'a Draws,
    verdict: Option<&'a Verdict>,
    title: String,
    exact: &'a [Marginal],
    plots: Vec<Plot>,
}

/// The draws are judged by the default [`Criteria`](crate::diagnostics::Criteria).
impl<'a> From<&'a Draws> for Report<'a> {
    fn from(draws: &'a Draws) -> Self {
        Self { draws, verdict: None, title: "Posterior report".into(), exact: &[], plots: Vec::new() }
    }
}

/// The verdict is the run's own, which knows more than its draws show.
impl<'a> From<&'a Fit> for Report<'a> {
    fn from(fit: &'a Fit) -> Self {
        Self::from(fit.draws()).verdict(fit.verdict())
    }
}

impl Draws {
    /// Writes the [`Report`] on these draws.
    pub fn write_report(&self, path: impl AsRef<Path>) -> Result<()> {
        Report::from(self).write(path)
    }
}

impl Fit {
    /// Writes the [`Report`] on this run.
    pub fn write_report(&self, path: impl AsRef<Path>) -> Result<()> {
        Report::from(self).write(path)
    }
}

impl<'a> Report<'a> {
    /// The heading of the page.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// The verdict to show, such as one by other criteria.
    pub fn verdict(self, verdict: &'a Verdict) -> Self {
        Self { verdict: Some(verdict), ..self }
    }

    /// Exact posteriors to draw over the densities of the elements that they name.
    pub fn exact(self, exact: &'a [Marginal]) -> Self {
        Self { exact, ..self }
    }

    /// Adds a plot, such as a predictive check, after the summary.
    pub fn plot(mut self, plot: Plot) -> Self {
        self.plots.push(plot);
        self
    }

    /// Writes the page. An earlier file is replaced whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        markup::write(path.as_ref(), &self.html()?)
    }

    /// The page.
    pub fn html(&self) -> Result<String> {
        self.exact.iter().try_for_each(|exact| self.draws.layout().column(exact.name()).map(drop))?;
        let verdict = self.verdict.cloned().unwrap_or_else(|| self.draws.verdict());
        let summary = self.draws.summary();
        let (rows, constants) = summary.without_constants();
        let mut elements = order::worst_first(self.draws, &rows.concat(), &verdict);
        let is_converged = verdict.is_converged();
        if is_converged {
            order::results_first(self.draws, &mut elements);
        }
        let plotted = if self.draws.is_empty() { &[][..] } else { &elements[..] };
        let lead = if is_converged { "first" } else { "worst" };
        let footnotes = summary.footnotes_of(rows.iter().flatten().map(|&(_, row)| row), &constants);
        let mut sections = [
            aside(&self.description(&elements)),
            verdict_section(&verdict),
            summary_section(&summary, &elements, !plotted.is_empty(), is_converged),
            footnotes.iter().map(|footnote| aside(footnote)).collect(),
            section("Checks", "", &self.plots),
            self.pairs_section(plotted, lead)?,
            self.elements_section(plotted, lead)?,
            self.forests_section(plotted, lead)?,
        ];
        // The intervals are results too.
        sections[4..].rotate_right(usize::from(is_converged));
        Ok(format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"/>\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\
             <title>{title}</title>\n<style>\n{}</style></head>\n<body><h1>{title}</h1>\n{}</body></html>\n",
            include_str!("style.css"),
            sections.concat(),
            title = escaped(&self.title, LONGEST_SENTENCE),
        ))
    }

    fn description(&self, elements: &[Element]) -> String {
        let (draws, metadata) = (self.draws, self.draws.metadata());
        let count = elements.iter().filter(|element| !element.is_statistic).count();
        let mut facts = vec![
            format!("Chains: {}", draws.chain_count()),
            format!("draws per chain: {}", draws.chain_len()),
            format!("elements: {count}"),
        ];
        facts.extend(metadata.sampler.as_ref().map(|sampler| format!("sampler: {sampler}")));
        facts.extend((metadata.warmup > 0).then(|| format!("warm-up: {}", metadata.warmup)));
        facts.extend((metadata.thin > 1).then(|| format!("thinned by {}", metadata.thin)));
        facts.extend(metadata.seed.map(|seed| format!("seed: {seed}")));
        facts.join(" · ").replace(": ", ":\u{a0}")
    }

    fn pairs_section(&self, elements: &[Element], lead: &str) -> Result<String> {
        let varying = order::nearest_divergences(self.draws, elements);
        let (paired, mut plots) = (order::unrelated(self.draws, &varying, MOST_PAIRED), Vec::new());
        for (index, second) in paired.iter().enumerate() {
            for first in &paired[..index] {
                plots.push(Plot::pairs(self.draws, &[first, second])?);
            }
        }
        let mut words = String::new();
        if !plots.is_empty() {
            words = format!(
                "Pairs among {} of the {} elements that vary: those where divergences gather, or else the {lead}.",
                paired.len(),
                varying.len()
            );
        }
        if !elements.is_empty() && self.draws.layout().column("energy__").is_ok() {
            plots.push(Plot::energy(self.draws)?);
            words += " The changes in energy should spread about as widely as the energy itself.";
        }
        Ok(section("Geometry", &words, &plots))
    }

    fn elements_section(&self, elements: &[Element], lead: &str) -> Result<String> {
        if elements.is_empty() {
            return Ok(String::new());
        }
        let shown = &elements[..elements.len().min(MOST_PLOTTED)];
        let each = shown.par_iter().enumerate().map(|(place, element)| self.element(place, element));
        let words = format!(
            "{} In a good run the chains overlap, the rank lines stay near 1, and autocorrelation dies away.",
            share_shown(lead, shown.len(), elements.len(), "rows of the summary are plotted")
        );
        Ok(format!("<h2>Chains</h2>{}{}", aside(&words), each.collect::<Result<Vec<_>>>()?.concat()))
    }

    fn element(&self, place: usize, element: &Element) -> Result<String> {
        let (draws, row) = (self.draws, element.row);
        let density =
            match self.exact.iter().find(|exact| draws.layout().column(exact.name()).ok() == Some(element.column)) {
                Some(exact) => Plot::density_against(draws, exact),
                None => Plot::density(draws, &row.name),
            };
        let plots = [
            Plot::trace(draws, &row.name)?,
            density?,
            Plot::rank(draws, &row.name)?,
            Plot::autocorrelation(draws, &row.name)?,
        ];
        let figures = match (row.rhat, row.ess_bulk) {
            (Ok(rhat), Ok(ess)) => format!("R-hat {rhat:.3}, bulk ESS {ess:.0}"),
            (Err(why), _) | (_, Err(why)) => why.to_string(),
        };
        Ok(format!(
            "<section class=\"element\" id=\"element-{place}\"><h3>{} <small>{figures}</small></h3>{}</section>\n",
            name_of(element),
            gallery(&plots)
        ))
    }

    fn forests_section(&self, elements: &[Element], lead: &str) -> Result<String> {
        let mut arrays = order::arrays(elements);
        let all: usize = arrays.iter().map(Vec::len).sum();
        arrays.truncate(MOST_FORESTS);
        let mut plots = Vec::new();
        for array in &mut arrays {
            order::corner(self.draws, array, [MOST_FOREST_ROWS, MOST_FOREST_COLUMNS]);
            array.sort_by_key(|element| element.column);
            plots.push(Plot::forest(self.draws, &array.iter().map(|each| &each.row.name).collect::<Vec<_>>())?);
        }
        let shown = arrays.iter().map(Vec::len).sum();
        let limits =
            format!("array elements are drawn, up to {MOST_FOREST_ROWS} rows from each of {MOST_FORESTS} arrays");
        Ok(section("Intervals", &share_shown(lead, shown, all, &limits), &plots))
    }
}

/// Says what was left out, if anything was.
fn share_shown(lead: &str, shown: usize, all: usize, what: &str) -> String {
    match shown < all {
        true => format!("Only the {lead} {shown} of {all} {what}."),
        false => String::new(),
    }
}

fn aside(words: &str) -> String {
    match words.trim() {
        "" => String::new(),
        words => format!("<p class=\"aside\">{}</p>\n", escaped(words, LONGEST_SENTENCE)),
    }
}

fn gallery(plots: &[Plot]) -> String {
    format!("<div class=\"plots\">{}</div>\n", plots.iter().map(Plot::svg).collect::<String>())
}

fn section(heading: &str, words: &str, plots: &[Plot]) -> String {
    if plots.is_empty() { String::new() } else { format!("<h2>{heading}</h2>{}{}", aside(words), gallery(plots)) }
}

/// The name, with a mark that does not rely on colour if the element failed.
fn name_of(element: &Element) -> String {
    format!("{}{}", if element.has_failed { "✗ " } else { "" }, escaped(&element.row.name, LONGEST_NAME))
}

/// The command line knows a report that it may replace by this section's opening tag.
fn verdict_section(verdict: &Verdict) -> String {
    let printed = verdict.to_string();
    let headline = escaped(printed.lines().next().unwrap_or_default(), LONGEST_SENTENCE);
    let item = |words: String| format!("<li>{}</li>\n", escaped(&words, LONGEST_SENTENCE));
    let problems = verdict.problems().iter().map(ToString::to_string);
    let items: String = problems.chain(verdict.notes().iter().map(|note| format!("Note: {note}"))).map(item).collect();
    let list = if items.is_empty() { items } else { format!("<ul>{items}</ul>") };
    let class = if verdict.is_converged() { "verdict" } else { "verdict failed" };
    format!("<section class=\"{class}\"><h2>{headline}</h2>{list}</section>\n")
}

fn summary_section(summary: &Summary, elements: &[Element], has_plots: bool, is_converged: bool) -> String {
    let listed = &elements[..elements.len().min(MOST_ROWS)];
    let (open, folded) = listed.split_at(listed.len().min(MOST_PLOTTED));
    let (heading, order, lead) = match is_converged {
        true => ("Results", "Top-level parameters come first.", "first"),
        false => ("Summary", "The worst come first.", "worst"),
    };
    let mut words = format!("{order} {}", share_shown(lead, listed.len(), elements.len(), "rows are listed"));
    let failed = elements.iter().filter(|element| element.has_failed).count();
    if failed > 0 {
        words += &format!(" ✗ marks those that fail the criteria: {failed} in all.");
    }
    let mut html = format!("<h2>{heading}</h2>{}{}", aside(&words), table(summary, open, has_plots));
    if !folded.is_empty() {
        let (count, table) = (folded.len(), table(summary, folded, false));
        html += &format!("<details><summary>The next {count} of {} rows</summary>{table}</details>\n", elements.len());
    }
    html
}

fn table(summary: &Summary, elements: &[Element], links_to_plots: bool) -> String {
    let headings: String = summary.headings().iter().map(|heading| format!("<th>{heading}</th>")).collect();
    let row = |(place, element): (usize, &Element)| {
        let name = name_of(element);
        let name = if links_to_plots { format!("<a href=\"#element-{place}\">{name}</a>") } else { name };
        let cells: String = element.row.cells()[1..].iter().map(|cell| format!("<td>{cell}</td>")).collect();
        format!("<tr{}><th>{name}</th>{cells}</tr>\n", if element.has_failed { " class=\"failed\"" } else { "" })
    };
    let rows: String = elements.iter().enumerate().map(row).collect();
    format!("<div class=\"table\"><table><thead><tr>{headings}</tr></thead>\n<tbody>{rows}</tbody></table></div>\n")
}
