//! Faulty and unsupported programs, and faulty data.

use priorwise::rand::RngExt;
use priorwise::samplers::random::streams;
use priorwise::stan::Program;

use crate::model;

#[track_caller]
fn assert_refused(program: &str, data: &str, cause: &str) {
    let error = model(program, data).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_mistake_is_named_at_its_place() {
    for (statement, cause) in [
        ("x ~ normal(0, 1)", "expected `;`"),
        ("y ~ normal(0, 1);", "column 1: `y` is not declared"),
        ("x ~ wiener(1, 1, 1, 1);", "column 5: the distribution `wiener` is unknown"),
        ("target += svd_U(x);", "column 11: the function `svd_U` is unknown"),
        ("target += x * x;", "column 13: `*` does not take (vector, vector)"),
        ("target += x[3];", "the index 3 is out of the range 1 to 2"),
        ("int n = x[1];", "a real cannot be assigned to an int"),
        ("vector[3] v = x;", "a vector of size 2 cannot be assigned to a vector of size 3"),
        ("x[1] = 0;", "`x` cannot be assigned to here"),
        ("x ~ normal(0, -1);", "must be finite and above 0"),
        ("target += floor(x[1]);", "depends on parameters is not supported"),
        ("while (x[1] > 0) {}", "as the condition of `while`"),
        ("for (n in 1:2) if (x[n] > 0) break;", "`break` and `continue` are not supported"),
        ("target += normal_rng(0, 1);", "only transformed data and generated quantities can draw"),
        ("if (x[1] > 0) 1 ~ normal(x[1], 1); else 1 ~ normal(x[1], 5);", "drop constants that matter"),
        ("target += log_mix(0.5, normal_lupdf(1 | x[1], 1), normal_lupdf(1 | x[2], 5));", "drop constants"),
        (r#"if (x[1] > 0) fatal_error("no");"#, "`fatal_error` is not supported"),
        ("while (1) {}", "may be endless"),
        ("tuple(int, int) t;", "`tuple` is not supported"),
        ("int n = 2147483647 + 1;", "too large for an int"),
        ("matrix[100000, 100000] m;", "over the limit"),
        (r#"reject("always ", 1);"#, "the program rejects: always 1"),
    ] {
        let program = format!("parameters {{ vector[2] x; }} model {{\n{statement} }}");
        [cause, "line 2"].into_iter().for_each(|part| assert_refused(&program, "{}", part));
    }
    assert_refused("parameters { real x; } generated quantities { int n = x; }", "{}", "cannot be assigned");
}

#[test]
fn data_must_fit_their_declarations() {
    let program = "data { int N; array[N] int<lower=0> y; simplex[2] p; } parameters { real x; }";
    for (data, cause) in [
        (r#"{"y": [1]}"#, "no variable is named `N`"),
        (r#"{"N": -1}"#, "a size must be at least 0"),
        (r#"{"N": 2, "y": [1]}"#, "`y` is declared as an array[] int of size 2"),
        (r#"{"N": 2, "y": [1, 0.5]}"#, "`y[2]` is 0.5, which is not an int"),
        (r#"{"N": 2, "y": [1, -3]}"#, "`y[2]` is -3, but must be at least 0"),
        (r#"{"N": 0, "p": [0.5, 0.6]}"#, "in `p`, a simplex must sum to 1"),
    ] {
        assert_refused(program, data, cause);
    }
}

#[test]
fn depth_is_limited() {
    let of = |expression: String| {
        format!("functions {{ int f(int n) {{ return f(n); }} }} transformed data {{ int n = {expression}; }}")
    };
    assert_refused(&of("(".repeat(100_000)), "{}", "nested over");
    assert_refused(&of("1 + ".repeat(100_000) + "1"), "{}", "operations deep");
    assert_refused(&of("f(1)".into()), "{}", "nested over");
}

#[test]
fn included_files_have_their_own_places() -> priorwise::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("main.stan", "functions {\r\n#include part.stan\r\n}\r\nparameters { real x; } model { target += f(x); }");
    write("part.stan", "\u{feff}real f(real x) {\n return -x ^ 2; }");
    Program::read(folder.path().join("main.stan"))?;
    for (text, cause) in
        [("\n\nreal f(real x) { return y; }", "part.stan, line 3"), ("#include part.stan", "include one another")]
    {
        write("part.stan", text);
        let error = Program::read(folder.path().join("main.stan")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn no_mutation_of_a_program_panics() {
    let program = "functions { real f ( vector v , int k ) {
            if ( v [ k ] > 0 ) return v [ 1 ] ; return - sum ( v [ 2 : ] ) ; } }
        transformed data { int N = 3 ; matrix [ N , 2 ] X = rep_matrix ( [ 1 , 2 ] , N ) ;
            array [ N ] int g = { 1 , 2 , 1 } ; }
        parameters { vector < lower = 0 > [ 2 ] b ; simplex [ N ] p ; cholesky_factor_corr [ 2 ] L ; }
        transformed parameters { vector [ N ] mu = X * b + b [ g ] .* p ; }
        model { for ( n in 1 : N ) g [ n ] ~ poisson ( mu [ n ] ) T [ 1 , ] ;
            target += f ( b , 2 ) + log_sum_exp ( mu ) ;
            b ~ multi_normal_cholesky ( head ( p , 2 ) , L ) ; g ~ categorical ( p ) ; L ~ lkj_corr_cholesky ( 2 ) ; }
        generated quantities { real r = normal_rng ( append_row ( b , 0 ) [ N ] , 1 ) ; }";
    model(program, "{}").unwrap();
    let (words, mut rng, mut built) = (Vec::from_iter(program.split_whitespace()), streams(1).next().unwrap(), 0);
    for _ in 0..20_000 {
        let (mut own, at) = (words.clone(), rng.random_range(0..words.len()));
        let other = words[rng.random_range(0..words.len())];
        match rng.random_range(0..4) {
            0 => _ = own.remove(at),
            1 => own.insert(at, other),
            _ => own[at] = other,
        }
        match model(&own.join(" "), "{}") {
            Ok(_) => built += 1,
            Err(error) => assert!(!error.to_string().contains("panic"), "{error}"),
        }
    }
    assert!(built > 100);
}
