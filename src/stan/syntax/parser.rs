//! The parser's state, and the blocks and functions of a program.

use std::collections::HashMap;

use super::tokens::{Class, Token, tokens};
use super::{Action, Function, Overloads, Statement, Tree};
use crate::stan::source::{Fault, Outcome, Site, Sources};
use crate::stan::value::{Element, Type};

/// Of brackets and statements.
const DEEPEST: usize = 100;
const RESERVED: &str = "for in while repeat until if then else true false target functions model data parameters \
    quantities transformed generated profile return break continue int real complex vector row_vector matrix array \
    tuple void lower upper offset multiplier print reject fatal_error";

pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub is_real: bool,
    pub is_fixed: bool,
}

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    /// Those in scope, by their places on the stack, and those places by name.
    pub variables: Vec<Variable<'a>>,
    pub slots: HashMap<&'a str, usize>,
    /// For each name of the user's functions, its place, and whether all of that name give reals.
    pub functions: HashMap<&'a str, (usize, bool)>,
    pub is_in_loop: bool,
    pub is_in_function: bool,
}

/// The last file of `sources`, which begins at `start`.
pub(in crate::stan) fn parse(sources: &mut Sources, start: usize) -> Outcome<Tree> {
    let (tokens, (variables, slots, functions)) = (tokens(sources, start)?, Default::default());
    let text = &sources.text;
    Parser { text, tokens, next: 0, depth: 0, variables, slots, functions, is_in_loop: false, is_in_function: false }
        .program()
}

impl<'a> Parser<'a> {
    /// The token so many after the next one.
    pub fn ahead(&self, count: usize) -> (Class, &'a str) {
        let Token { class, site, end } = self.tokens[(self.next + count).min(self.tokens.len() - 1)];
        (class, &self.text[site as usize..end as usize])
    }

    pub fn peek(&self) -> &'a str {
        self.ahead(0).1
    }

    pub fn site(&self) -> Site {
        self.tokens[self.next].site
    }

    pub fn take(&mut self) -> &'a str {
        let text = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.peek() == text && !self.take().is_empty()
    }

    pub fn refuse<T>(&self, cause: impl Into<String>) -> Outcome<T> {
        Err(Fault::new(cause).at(self.site()))
    }

    pub fn expected<T>(&self, wanted: &str) -> Outcome<T> {
        match self.ahead(0) {
            (Class::End, _) => self.refuse(format!("expected {wanted}, but the program ends")),
            (_, found) => self.refuse(format!("expected {wanted}, but found `{found:.40}`")),
        }
    }

    pub fn expect(&mut self, text: &str) -> Outcome<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    /// A name for something new.
    pub fn name(&mut self) -> Outcome<&'a str> {
        match self.ahead(0) {
            (Class::Name, name) if !name.ends_with("__") && !RESERVED.split(' ').any(|it| it == name) => {
                Ok(self.take())
            }
            _ => self.expected("a name that is not reserved"),
        }
    }

    /// Items between commas, up to `end`.
    pub fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() && !self.eat(",") {
                return self.expected(&format!("`,` or `{end}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == DEEPEST {
            return self.refuse(format!("brackets and statements are nested over {DEEPEST} deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// The variables that `parse` declares end with it.
    pub fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let count = self.variables.len();
        let parsed = self.nested(parse);
        self.variables.drain(count..).for_each(|variable| _ = self.slots.remove(variable.name));
        parsed
    }

    /// Returns its slot.
    pub fn declare(&mut self, name: &'a str, site: Site, element: Element, is_fixed: bool) -> Outcome<usize> {
        if self.slots.insert(name, self.variables.len()).is_some() {
            return Err(Fault::new(format!("`{name}` is already declared")).at(site));
        }
        self.variables.push(Variable { name, is_real: element != Element::Int, is_fixed });
        Ok(self.variables.len() - 1)
    }

    fn opens(&mut self, words: &[&str]) -> Outcome<bool> {
        let is_next = words.iter().enumerate().all(|(count, word)| self.ahead(count).1 == *word);
        if is_next {
            self.next += words.len();
            self.expect("{")?;
        }
        Ok(is_next)
    }

    /// A block whose variables later blocks can read.
    fn block(&mut self, words: &[&str]) -> Outcome<Vec<Statement>> {
        let statements = if self.opens(words)? { self.statements(true)? } else { Vec::new() };
        self.variables.iter_mut().for_each(|variable| variable.is_fixed = true);
        Ok(statements)
    }

    fn declarations_only(&mut self, word: &str) -> Outcome<Vec<super::Declaration>> {
        let declaration = |statement: Statement| match statement.action {
            Action::Declare(declaration) if declaration.value.is_none() => Ok(*declaration),
            _ => Err(Fault::new(format!("`{word}` may only declare variables, without values")).at(statement.site)),
        };
        self.block(&[word])?.into_iter().map(declaration).collect()
    }

    fn program(mut self) -> Outcome<Tree> {
        let tree = Tree {
            functions: if self.opens(&["functions"])? { self.definitions()? } else { Vec::new() },
            data: self.declarations_only("data")?,
            transformed_data: self.block(&["transformed", "data"])?,
            parameters: self.declarations_only("parameters")?,
            transformed_parameters: self.block(&["transformed", "parameters"])?,
            model: if self.opens(&["model"])? { self.scoped(|parser| parser.statements(false))? } else { Vec::new() },
            generated: self.block(&["generated", "quantities"])?,
        };
        if self.ahead(0).0 == Class::End { Ok(tree) } else { self.expected("a block, in Stan's order of blocks") }
    }

    /// Notes the name of every function, since one may call another that follows it.
    fn announce(&mut self) -> Vec<Overloads> {
        let (mut all, mut depth, mut is_real) = (Vec::new(), 0, false);
        for count in 0.. {
            match (self.ahead(count), self.ahead(count + 1).1) {
                ((Class::End, _), _) => break,
                ((_, "{" | "("), _) => depth += 1,
                ((_, "}" | ")"), _) if depth == 0 => break,
                ((_, "}" | ")"), _) => depth -= 1,
                ((Class::Name, name), "(") if depth == 0 => {
                    let known = self.functions.entry(name).or_insert((all.len(), true));
                    known.1 &= is_real;
                    all.extend((known.0 == all.len()).then(|| Overloads { name: name.into(), each: Vec::new() }));
                }
                ((Class::Name, word), _) if depth == 0 => is_real = word != "int",
                _ => {}
            }
        }
        all
    }

    fn definitions(&mut self) -> Outcome<Vec<Overloads>> {
        let mut all = self.announce();
        self.is_in_function = true;
        while !self.eat("}") {
            let result = if self.eat("void") { None } else { Some(self.unsized_type()?) };
            let (site, name) = (self.site(), self.name()?);
            self.expect("(")?;
            let function = self.scoped(|parser| {
                let arguments = parser.list(")", Self::argument)?;
                if parser.eat(";") {
                    return Ok(None);
                }
                parser.expect("{")?;
                Ok(Some(Function {
                    arguments,
                    result,
                    body: Statement { site, action: Action::Block(parser.statements(false)?) },
                }))
            })?;
            let (Some(function), Some(&(place, _))) = (function, self.functions.get(name)) else { continue };
            if all[place].each.iter().any(|other| other.arguments == function.arguments) {
                return Err(Fault::new(format!("`{name}` is already defined for these arguments")).at(site));
            }
            all[place].each.push(function);
        }
        self.is_in_function = false;
        Ok(all)
    }

    fn argument(&mut self) -> Outcome<Type> {
        self.eat("data");
        let (kind, site, name) = (self.unsized_type()?, self.site(), self.name()?);
        self.declare(name, site, kind.element, true).map(|_| kind)
    }
}
