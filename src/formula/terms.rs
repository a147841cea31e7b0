//! The algebra of formulas (Wilkinson and Rogers, 1973), with the order of terms that R gives them.

use std::collections::{BTreeSet, HashSet};

use super::syntax::{Kind, Node, parse};
use crate::error::Result;

const MOST_TERMS: usize = 5000;

/// A product of variables, by their positions.
pub(super) type Term = BTreeSet<usize>;

/// One side of a formula, expanded.
#[derive(Clone, Default)]
pub(super) struct Terms {
    /// In order of appearance.
    pub variables: Vec<Node>,
    /// Main effects first, and then interactions by their order.
    pub products: Vec<Term>,
    pub has_intercept: bool,
    pub offsets: Vec<Node>,
    pub smooths: Vec<Node>,
    pub bars: Vec<Bar>,
    pub notes: Vec<String>,
}

/// `(terms | factor)`.
#[derive(Clone)]
pub(super) struct Bar {
    pub node: Node,
    pub terms: Terms,
    /// The columns whose combinations are the groups.
    pub factor: Vec<Node>,
    pub is_correlated: bool,
}

/// An outcome, with the terms of its mean and of any other parameters.
#[derive(Clone)]
pub(super) struct Formula {
    pub outcome: Node,
    /// The calls after the bar in `y | trials(n) + weights(w)`.
    pub additions: Vec<Node>,
    pub mean: Terms,
    pub others: Vec<(Node, Terms)>,
}

impl Formula {
    /// `others` gives the columns that `.` stands for, from the left side.
    pub fn parse(text: &str, others: impl FnOnce(&Node) -> Vec<String>) -> Result<Self> {
        let mut parts = parse(text)?;
        if let [Node { kind: Kind::Call(name, arguments), .. }] = &parts[..]
            && name == "bf"
            && !arguments.is_empty()
        {
            parts = arguments.iter().map(|argument| argument.1.clone()).collect();
        }
        fn sides(part: &Node) -> Result<(&Node, &str, &Node)> {
            part.sides(&["~"])?.ok_or_else(|| part.error("a formula needs a `~`, as in `y ~ x`"))
        }
        let (left, _, right) = sides(&parts[0])?;
        let (outcome, additions) = match left.sides(&["|"])? {
            Some((outcome, _, Node { kind: Kind::Chain(first, rest), .. })) if rest.iter().all(|it| it.0 == "+") => {
                (outcome, rest.iter().map(|it| &it.1).chain([&**first]).cloned().collect())
            }
            Some((outcome, _, addition)) => (outcome, vec![addition.clone()]),
            None => (left, Vec::new()),
        };
        let dot = others(left);
        let other = |part| sides(part).and_then(|(name, _, right)| Ok((name.clone(), Terms::of(right, &dot)?)));
        let (mean, others) = (Terms::of(right, &dot)?, parts[1..].iter().map(other).collect::<Result<_>>()?);
        let formula = Self { outcome: outcome.clone(), additions, mean, others };
        let own = outcome.to_string();
        match formula.predictors(true).into_iter().find(|variable| variable.0.to_string() == own) {
            Some((variable, _)) => Err(variable.error("the outcome cannot also be a predictor")),
            None => Ok(formula),
        }
    }

    /// Whether the column is rounded or compared, so that a prediction jumps as it moves.
    pub fn steps_with(&self, column: &str) -> bool {
        fn steps(node: &Node, column: &str, is_inside: bool) -> bool {
            let is_step = |operator: &str| !["+", "-", "*", "/", "^"].contains(&operator);
            match &node.kind {
                Kind::Name(name) => is_inside && name == column,
                Kind::Call(function, arguments) => {
                    let is_inside = is_inside || ["floor", "round", "factor", "as.factor"].contains(&function.as_str());
                    arguments.iter().any(|argument| steps(&argument.1, column, is_inside))
                }
                Kind::Brackets(inner) => steps(inner, column, is_inside),
                Kind::Unary(operator, inner) => steps(inner, column, is_inside || is_step(operator)),
                Kind::Chain(first, rest) => rest
                    .iter()
                    .map(|it| &it.1)
                    .chain([&**first])
                    .any(|it| steps(it, column, is_inside || is_step(rest[0].0))),
                Kind::Number(_) | Kind::Text(_) => false,
            }
        }
        self.predictors(true).into_iter().any(|(node, is_group)| steps(node, column, is_group))
    }

    fn all_terms(&self) -> impl Iterator<Item = &Terms> {
        [&self.mean].into_iter().chain(self.others.iter().map(|it| &it.1))
    }

    /// The expressions on the right that are read from the table, each with whether it is a grouping factor.
    pub fn predictors(&self, with_groups: bool) -> Vec<(&Node, bool)> {
        let mut all = Vec::new();
        for terms in self.all_terms() {
            all.extend(terms.used().map(|node| (node, false)));
            for bar in terms.bars.iter().filter(|_| with_groups) {
                all.extend(
                    bar.terms.used().map(|node| (node, false)).chain(bar.factor.iter().map(|node| (node, true))),
                );
            }
        }
        all
    }
}

fn bar_of(node: &Node) -> Result<Option<(&Node, &'static str, &Node)>> {
    if let Kind::Brackets(inner) = &node.kind { inner.sides(&["|", "||"]) } else { Ok(None) }
}

impl Terms {
    fn of(side: &Node, dot: &[String]) -> Result<Self> {
        let mut expansion =
            Expansion { terms: Self { has_intercept: true, ..Self::default() }, names: Vec::new(), dot };
        let mut products = expansion.expand(side, true)?;
        products.sort_by_key(Term::len);
        let mut terms = expansion.terms;
        for product in products {
            let is_special =
                |node: &&Node| matches!(node.kind, Kind::Brackets(_)) || ["offset", "s"].contains(&node.function());
            let Some(node) = product.iter().map(|&variable| &terms.variables[variable]).find(is_special).cloned()
            else {
                terms.products.push(product);
                continue;
            };
            if product.len() > 1 {
                let advice =
                    if node.function() == "s" { "; for a curve in each group, write `s(x, by = group)`" } else { "" };
                return Err(node.error(format!("this term cannot be part of an interaction{advice}")));
            }
            match bar_of(&node)? {
                Some((left, bar, right)) => terms.add_bars(&node, left, bar == "|", right)?,
                None if node.function() == "s" => terms.smooths.push(node),
                None => terms.offsets.push(node),
            }
        }
        Ok(terms)
    }

    fn add_bars(&mut self, node: &Node, left: &Node, is_correlated: bool, right: &Node) -> Result<()> {
        let [terms, factors] = [Self::of(left, &[])?, Self::of(right, &[])?];
        for side in [&terms, &factors] {
            if let Some(inner) =
                side.offsets.iter().chain(&side.smooths).chain(side.bars.iter().map(|it| &it.node)).next()
            {
                return Err(inner.error("this cannot be within a grouping term"));
            }
        }
        if factors.products.is_empty() || terms.products.is_empty() && !terms.has_intercept {
            return Err(
                node.error("a grouping term needs effects before its bar and a column after it, as in `(1 | g)`")
            );
        }
        self.notes.extend(terms.notes.iter().cloned());
        for product in &factors.products {
            let factor = product.iter().map(|&variable| factors.variables[variable].clone()).collect();
            self.bars.push(Bar { node: node.clone(), terms: terms.clone(), factor, is_correlated });
        }
        Ok(())
    }

    fn used(&self) -> impl Iterator<Item = &Node> {
        let used: Term = self.products.iter().flatten().copied().collect();
        used.into_iter().map(|variable| &self.variables[variable]).chain(&self.offsets).chain(&self.smooths)
    }
}

struct Expansion<'a> {
    terms: Terms,
    /// The spelling of each variable.
    names: Vec<String>,
    dot: &'a [String],
}

fn distinct(terms: impl IntoIterator<Item = Term>, node: &Node) -> Result<Vec<Term>> {
    let mut seen = HashSet::new();
    let terms: Vec<Term> = terms.into_iter().filter(|term| seen.insert(term.clone())).take(MOST_TERMS + 1).collect();
    if terms.len() > MOST_TERMS {
        Err(node.error(format!("this makes more than {MOST_TERMS} terms")))
    } else {
        Ok(terms)
    }
}

fn products<'a>(left: &'a [Term], right: &'a [Term]) -> impl Iterator<Item = Term> + 'a {
    left.iter().flat_map(move |a| right.iter().map(move |b| a | b))
}

impl Expansion<'_> {
    fn variable(&mut self, node: &Node) -> Term {
        let name = node.to_string();
        let position = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.terms.variables.push(node.clone());
            self.names.len() - 1
        });
        [position].into()
    }

    /// `is_added` is false after a minus.
    fn expand(&mut self, node: &Node, is_added: bool) -> Result<Vec<Term>> {
        match &node.kind {
            Kind::Name(name) if name == "." => {
                let columns = self.dot.iter().map(|column| self.variable(&node.with(Kind::Name(column.clone()))));
                distinct(columns, node)
            }
            Kind::Brackets(inner) if bar_of(node)?.is_none() => self.expand(inner, is_added),
            Kind::Name(_) | Kind::Call(..) | Kind::Brackets(_) => Ok(vec![self.variable(node)]),
            Kind::Number(number) if [0.0, 1.0].contains(number) => {
                self.terms.has_intercept = (*number == 1.0) == is_added;
                Ok(Vec::new())
            }
            Kind::Number(_) => Err(node.error("a term cannot be a number but 0 or 1; put arithmetic in `I()`")),
            Kind::Text(_) => Err(node.error("the name of a column goes in `backticks`, or in no quotation marks")),
            Kind::Unary("+", inner) => self.expand(inner, is_added),
            Kind::Unary("-", inner) => self.expand(inner, !is_added).map(|_| Vec::new()),
            Kind::Unary(..) => Err(node.error("put a condition in `I()`")),
            Kind::Chain(first, rest) if ["+", "-"].contains(&rest[0].0) => {
                let mut sum = self.expand(first, is_added)?;
                for (operator, next) in rest {
                    let right = self.expand(next, is_added == (*operator == "+"))?;
                    sum.retain(|term| *operator == "+" || !right.contains(term));
                    sum.extend(right.into_iter().filter(|_| *operator == "+"));
                    if sum.len() > 2 * MOST_TERMS {
                        sum = distinct(sum, node)?;
                    }
                }
                distinct(sum, node)
            }
            Kind::Chain(first, rest) => {
                let left = self.factor(first, is_added)?;
                rest.iter().try_fold(left, |left, (operator, next)| self.combine(left, operator, next, node, is_added))
            }
        }
    }

    /// An operand of a product.
    fn factor(&mut self, node: &Node, is_added: bool) -> Result<Vec<Term>> {
        let terms = self.expand(node, is_added)?;
        if terms.is_empty() {
            Err(node.error("this has no column to combine; put arithmetic in `I()`"))
        } else {
            Ok(terms)
        }
    }

    fn combine(
        &mut self,
        left: Vec<Term>,
        operator: &str,
        next: &Node,
        whole: &Node,
        is_added: bool,
    ) -> Result<Vec<Term>> {
        let all = |terms: &[Term]| [terms.iter().flatten().copied().collect::<Term>()];
        match operator {
            "^" => return self.power(left, next, whole),
            ":" | "*" | "/" | "%in%" => {}
            "|" | "||" => return Err(whole.error("put a grouping term in brackets, as in `(1 | g)`")),
            "~" => return Err(whole.error("there can be only one `~` here")),
            _ => return Err(whole.error("put a condition in `I()`")),
        }
        let right = self.factor(next, is_added)?;
        match operator {
            ":" => distinct(products(&left, &right), whole),
            "*" => distinct(left.iter().chain(&right).cloned().chain(products(&left, &right)), whole),
            "/" => distinct(left.iter().cloned().chain(products(&all(&left), &right)), whole),
            _ => distinct(products(&left, &all(&right)), whole),
        }
    }

    fn power(&mut self, base: Vec<Term>, exponent: &Node, whole: &Node) -> Result<Vec<Term>> {
        let order = match exponent.kind {
            Kind::Number(order) if order >= 1.0 && order.fract() == 0.0 => order as usize,
            _ => return Err(exponent.error("the order of interactions is a whole number; put a power in `I()`")),
        };
        if base.len() == 1 {
            self.terms.notes.push(format!("In a formula, `{whole}` adds no power. For that, write `I({whole})`."));
        }
        (1..order.min(base.len())).try_fold(base.clone(), |terms, _| distinct(products(&base, &terms), whole))
    }
}
