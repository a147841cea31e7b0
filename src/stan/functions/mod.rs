//! The built-in functions, by name. Each works on data and on parameters alike.

mod algebra;
mod containers;
mod elementwise;
mod families;
mod multivariate;
mod reductions;

pub(super) use self::algebra::cholesky;
pub(super) use self::containers::array_of;
pub(super) use self::elementwise::{Formula, zip};
pub(super) use self::families::{Family, Law, Part};
pub(super) use self::multivariate::{require_close, require_simplex};
use super::source::{Fault, Outcome};
use super::tape::{Op, Static, Tape};
use super::value::Value;

type Function = fn(&mut Tape, &[Value]) -> Outcome<Value>;

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    /// Of each element.
    Formula(&'static Formula),
    Function(Function),
    Family(&'static Family, Part),
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        let tables = [elementwise::operator, elementwise::named, containers::named, reductions::named, algebra::named];
        let function = tables.iter().find_map(|table| table(name)).map(Self::Function);
        function.or_else(|| elementwise::formula(name).map(Self::Formula)).or_else(|| families::named(name))
    }

    pub fn call(self, tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
        match self {
            Self::Formula(formula) if formula.arity != arguments.len() => Err(Fault::signature()),
            Self::Formula(formula) => zip(arguments, |cells| tape.apply(Op::Formula(Static(formula)), cells)),
            Self::Function(function) => function(tape, arguments),
            Self::Family(family, part) => family.call(tape, part, arguments),
        }
    }
}

impl Tape {
    /// One built-in function in terms of another.
    fn call<const N: usize>(&mut self, name: &str, arguments: [&Value; N]) -> Outcome<Value> {
        Builtin::named(name).ok_or_else(Fault::signature)?.call(self, &arguments.map(Value::clone))
    }
}

fn exactly<const N: usize>(arguments: &[Value]) -> Outcome<&[Value; N]> {
    arguments.try_into().map_err(|_| Fault::signature())
}

fn one(arguments: &[Value]) -> Outcome<&Value> {
    exactly(arguments).map(|[only]| only)
}

/// Whether the result is sure to be real, given which arguments are.
pub(super) fn gives_real(name: &str, builtin: Builtin, mut are_real: impl Iterator<Item = bool>) -> bool {
    match name {
        "rows"
        | "cols"
        | "size"
        | "num_elements"
        | "dims"
        | "<"
        | "<="
        | ">"
        | ">="
        | "=="
        | "!="
        | "!"
        | "%"
        | "%/%"
        | "is_nan"
        | "is_inf"
        | "choose"
        | "csr_extract_v"
        | "csr_extract_u"
        | "linspaced_int_array"
        | "one_hot_int_array"
        | "to_int"
        | "int_step"
        | "sort_indices_asc"
        | "sort_indices_desc"
        | "zeros_int_array"
        | "ones_int_array" => false,
        "+" | "-" | "*" | "/" | ".*" | "./" | "minus" | "plus" | "abs" | "sum" | "prod" | "min" | "max" | "{}"
        | "rep_array" | "head" | "tail" | "segment" | "reverse" | "to_array_1d" | "append_array" | "sort_asc"
        | "sort_desc" | "cumulative_sum" => are_real.any(|it| it),
        _ => !matches!(builtin, Builtin::Family(family, Part::Draw) if family.is_discrete),
    }
}

/// Whether its first argument is a function.
pub(super) fn is_higher_order(name: &str) -> bool {
    let solver = name.strip_prefix("integrate_ode_").or(name.trim_end_matches("_tol").strip_prefix("ode_"));
    matches!(solver, Some("rk45" | "bdf" | "adams" | "ckrk")) || matches!(name, "reduce_sum" | "reduce_sum_static")
}
