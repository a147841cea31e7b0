//! The words of a program, with its included files in their places.

use crate::stan::source::{Fault, Outcome, Site, Sources, fail};

const DEEPEST_INCLUDE: usize = 20;
/// Longer ones come first.
const SYMBOLS: [&str; 41] = [
    "%/%", ".*=", "./=", ".*", "./", ".^", "+=", "-=", "*=", "/=", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*",
    "/", "\\", "%", "^", "'", "!", "<", ">", "=", "?", ":", ";", ",", "~", "|", "(", ")", "[", "]", "{", "}", ".",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Name,
    Number,
    Text,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub class: Class,
    pub site: Site,
    pub end: Site,
}

/// Those of the last file in `sources`, which begins at `start`.
pub(super) fn tokens(sources: &mut Sources, start: usize) -> Outcome<Vec<Token>> {
    let (mut tokens, last) = (Vec::new(), sources.text.trim_end().len().max(start) as Site);
    scan(sources, start, 0, &mut tokens)?;
    tokens.push(Token { class: Class::End, site: last, end: last });
    Ok(tokens)
}

fn scan(sources: &mut Sources, mut at: usize, depth: usize, tokens: &mut Vec<Token>) -> Outcome<()> {
    let end = sources.text.len();
    while at < end {
        let (rest, site) = (&sources.text[at..end], at as Site);
        if let Some(line) = rest.strip_prefix("#include").and_then(|rest| rest.lines().next()) {
            at += "#include".len() + line.len();
            let name = line.split("//").next().unwrap_or_default().trim().trim_matches(['"', '\'', '<', '>']);
            let path = sources.file(0).1.with_file_name(name);
            if depth == DEEPEST_INCLUDE {
                return Err(Fault::new(format!("files include one another over {DEEPEST_INCLUDE} deep")).at(site));
            }
            let start = sources.read(&path).map_err(|error| Fault::new(error.to_string()).at(site))?;
            scan(sources, start, depth + 1, tokens)?;
            continue;
        }
        let (class, len) = first(rest).map_err(|fault| fault.at(site))?;
        at += len;
        tokens.extend(class.map(|class| Token { class, site, end: at as Site }));
    }
    Ok(())
}

/// The first token and its length. Spaces and comments have no class.
fn first(text: &str) -> Outcome<(Option<Class>, usize)> {
    let run = |from: usize, is_part: fn(char) -> bool| {
        text[from..].find(|it| !is_part(it)).map_or(text.len(), |len| from + len)
    };
    let digits = |from: usize| run(from, |it| it.is_ascii_digit() || it == '_');
    Ok(match text.as_bytes() {
        [first, ..] if first.is_ascii_whitespace() => (None, run(0, |it| it.is_ascii_whitespace())),
        [b'/', b'/', ..] => (None, run(0, |it| it != '\n' && it != '\r')),
        [b'/', b'*', ..] => (None, 4 + text[2..].find("*/").ok_or_else(|| Fault::new("this comment has no end"))?),
        [b'#', ..] => fail!("a comment starts with `//`, and no longer with `#`"),
        [b'"', ..] => match run(1, |it| it != '"' && it != '\n') {
            end if text[end..].starts_with('"') => (Some(Class::Text), end + 1),
            _ => fail!("this string has no end"),
        },
        [first, ..] if first.is_ascii_alphabetic() => {
            (Some(Class::Name), run(0, |it| it.is_ascii_alphanumeric() || it == '_'))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let mut end = digits(0);
            if text[end..].starts_with('.') {
                end = digits(end + 1);
            }
            match text.as_bytes()[end..] {
                [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits(end + 2),
                _ => {}
            }
            (Some(Class::Number), end)
        }
        _ => match SYMBOLS.iter().find(|&symbol| text.starts_with(symbol)) {
            Some(symbol) => (Some(Class::Symbol), symbol.len()),
            None => fail!("{:?} is not part of Stan", text.chars().next().unwrap_or_default()),
        },
    })
}
