//! Types, and the declarations of variables.

use super::parser::Parser;
use super::{Action, Constraint, Declaration, Expression, Statement};
use crate::stan::source::Outcome;
use crate::stan::value::{Element, Type};

const MOST_AXES: usize = 16;

fn known_type(word: &str) -> Option<(Element, Constraint)> {
    use Element::{Int, Matrix, Real, Row, Vector};
    Some(match word {
        "int" => (Int, Constraint::None),
        "real" => (Real, Constraint::None),
        "vector" => (Vector, Constraint::None),
        "row_vector" => (Row, Constraint::None),
        "matrix" => (Matrix, Constraint::None),
        "ordered" => (Vector, Constraint::Ordered),
        "positive_ordered" => (Vector, Constraint::PositiveOrdered),
        "simplex" => (Vector, Constraint::Simplex),
        "unit_vector" => (Vector, Constraint::UnitVector),
        "sum_to_zero_vector" => (Vector, Constraint::SumToZero),
        "sum_to_zero_matrix" => (Matrix, Constraint::SumToZero),
        "row_stochastic_matrix" => (Matrix, Constraint::Stochastic { by_row: true }),
        "column_stochastic_matrix" => (Matrix, Constraint::Stochastic { by_row: false }),
        "cholesky_factor_corr" => (Matrix, Constraint::CholeskyCorrelation),
        "cholesky_factor_cov" => (Matrix, Constraint::CholeskyCovariance),
        "corr_matrix" => (Matrix, Constraint::Correlation),
        "cov_matrix" => (Matrix, Constraint::Covariance),
        _ => return None,
    })
}

fn is_unsupported(word: &str) -> bool {
    ["tuple", "complex", "complex_vector", "complex_row_vector", "complex_matrix"].contains(&word)
}

impl Parser<'_> {
    pub(super) fn is_at_type(&self) -> bool {
        let word = self.peek();
        word == "array" || known_type(word).is_some() || is_unsupported(word)
    }

    fn element(&mut self) -> Outcome<(Element, Constraint)> {
        match known_type(self.peek()) {
            Some(known) => Ok(known).inspect(|_| _ = self.take()),
            None if is_unsupported(self.peek()) => self.refuse(format!("the type `{}` is not supported", self.peek())),
            None => self.expected("a type"),
        }
    }

    /// That of a function's argument or result.
    pub(super) fn unsized_type(&mut self) -> Outcome<Type> {
        let mut rank = 0;
        if self.eat("array") {
            self.expect("[")?;
            rank = 1 + std::iter::from_fn(|| self.eat(",").then_some(())).count();
            self.expect("]")?;
        }
        Ok(Type { element: self.element()?.0, rank })
    }

    fn sizes(&mut self) -> Outcome<Vec<Expression>> {
        self.expect("[")?;
        match self.list("]", Self::expression)? {
            sizes if (1..=MOST_AXES).contains(&sizes.len()) => Ok(sizes),
            _ => self.refuse(format!("there must be 1 to {MOST_AXES} sizes before this")),
        }
    }

    /// An offset and a multiplier change only the coordinates that Stan samples in, so they are left out.
    fn bounds(&mut self) -> Outcome<[Option<Expression>; 2]> {
        let mut bounds = [None, None];
        self.list(">", |parser| {
            let place = ["lower", "upper", "offset", "multiplier"].iter().position(|word| parser.eat(word));
            let Some(place) = place else { return parser.expected("`lower`, `upper`, `offset` or `multiplier`") };
            parser.expect("=")?;
            let value = parser.bound()?;
            bounds.get_mut(place).into_iter().for_each(|bound| *bound = Some(value.clone()));
            Ok(())
        })?;
        Ok(bounds)
    }

    /// One statement for each variable. Only those at the top of a block `may_constrain`.
    pub(super) fn declarations(&mut self, may_constrain: bool) -> Outcome<Vec<Statement>> {
        let mut extents = if self.eat("array") { self.sizes()? } else { Vec::new() };
        let (word, (element, constraint)) = (self.peek(), self.element()?);
        if !may_constrain && (constraint != Constraint::None || self.peek() == "<") {
            return self.refuse("a local variable cannot have constraints");
        }
        let bounds = if constraint == Constraint::None && self.eat("<") { self.bounds()? } else { [None, None] };
        if element.rank() > 0 {
            use Constraint::{CholeskyCorrelation, CholeskyCovariance, Correlation, Covariance};
            let mut own = self.sizes()?;
            let is_square = [CholeskyCorrelation, Correlation, Covariance].contains(&constraint);
            let wanted =
                if is_square || constraint == CholeskyCovariance && own.len() == 1 { 1 } else { element.rank() };
            if own.len() != wanted {
                return self.refuse(format!("a `{word}` has {wanted} sizes before this, not {}", own.len()));
            }
            own.resize(element.rank(), own[0].clone());
            extents.extend(own);
        }
        self.list(";", |parser| {
            let (site, name) = (parser.site(), parser.name()?);
            if parser.peek() == "[" {
                return parser.refuse(format!("Stan now declares an array as `array[..] {word} {name}`"));
            }
            let value = parser.eat("=").then(|| parser.expression()).transpose()?;
            let (slot, extents, bounds) =
                (parser.declare(name, site, element, false)?, extents.clone(), bounds.clone());
            let declaration =
                Declaration { name: name.into(), site, slot, element, extents, constraint, bounds, value };
            Ok(Statement { site, action: Action::Declare(Box::new(declaration)) })
        })
    }
}
