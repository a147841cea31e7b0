//! The words and punctuation of a BIF file.

/// What is wrong, and on which line.
pub(super) type Fault = (u64, String);

const MARKS: [char; 7] = ['{', '}', '(', ')', '[', ']', ';'];

/// The format ignores commas and bars between tokens. The last of these is the byte order mark.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | '|' | '\u{feff}')
}

fn ends_word(character: char) -> bool {
    is_blank(character) || MARKS.contains(&character) || character == '"'
}

/// Whether `name` is read back whole without quotation marks.
pub(super) fn is_bare_word(name: &str) -> bool {
    !name.is_empty() && !name.contains(ends_word) && !name.contains("//") && !name.contains("/*")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Mark(char),
    Word(&'a str),
    End,
}

pub(super) struct Tokens<'a> {
    rest: &'a str,
    /// The token that has been read but not yet taken.
    pub next: Token<'a>,
    /// The line that it is on.
    pub line: u64,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, Fault> {
        let mut tokens = Self { rest: text, next: Token::End, line: 1 };
        tokens.advance()?;
        Ok(tokens)
    }

    fn pass(&mut self, len: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(len);
        self.line += passed.bytes().filter(|&byte| byte == b'\n').count() as u64;
        self.rest = rest;
        passed
    }

    fn advance(&mut self) -> Result<(), Fault> {
        loop {
            self.pass(self.rest.find(|character| !is_blank(character)).unwrap_or(self.rest.len()));
            if self.rest.starts_with("//") {
                self.pass(self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()));
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                self.pass(comment.find("*/").ok_or_else(|| (self.line, "this comment is never closed".into()))? + 4);
            } else {
                break;
            }
        }
        self.next = match self.rest.chars().next() {
            None => Token::End,
            Some('"') => {
                let len = self.rest[1..].find(['"', '\n']).filter(|&len| self.rest[1 + len..].starts_with('"'));
                let len = len.ok_or_else(|| (self.line, "this quotation mark is not closed on its line".into()))?;
                Token::Word(&self.pass(len + 2)[1..=len])
            }
            Some(mark) if MARKS.contains(&mark) => {
                self.pass(1);
                Token::Mark(mark)
            }
            Some(_) => {
                let is_end = |&(at, character): &(usize, char)| {
                    ends_word(character) || self.rest[at..].starts_with("//") || self.rest[at..].starts_with("/*")
                };
                Token::Word(self.pass(self.rest.char_indices().find(is_end).map_or(self.rest.len(), |(at, _)| at)))
            }
        };
        Ok(())
    }

    pub fn unexpected(&self, expected: &str) -> Fault {
        let found = match self.next {
            Token::Mark(mark) => format!("`{mark}`"),
            Token::Word(word) => {
                format!("`{}`", word.chars().take(40).flat_map(char::escape_debug).collect::<String>())
            }
            Token::End => "the end of the file".into(),
        };
        (self.line, format!("expected {expected}, but found {found}"))
    }

    /// Takes the next token if it is `token`.
    pub fn accept(&mut self, token: Token<'_>) -> Result<bool, Fault> {
        let is_next = self.next == token;
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    pub fn expect(&mut self, mark: char) -> Result<(), Fault> {
        if self.accept(Token::Mark(mark))? { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`"))) }
    }

    /// Takes a word that `parse` accepts.
    pub fn word<T>(&mut self, expected: &str, parse: impl Fn(&'a str) -> Option<T>) -> Result<T, Fault> {
        let parsed = if let Token::Word(word) = self.next { parse(word) } else { None };
        let parsed = parsed.ok_or_else(|| self.unexpected(expected))?;
        self.advance()?;
        Ok(parsed)
    }

    /// Takes such words up to and including `close`.
    pub fn words<T>(&mut self, expected: &str, parse: fn(&'a str) -> Option<T>, close: char) -> Result<Vec<T>, Fault> {
        let mut words = Vec::new();
        while !self.accept(Token::Mark(close))? {
            words.push(self.word(expected, parse)?);
        }
        Ok(words)
    }

    /// Passes over any properties, which are free text up to a semicolon that is not quoted.
    pub fn skip_properties(&mut self) -> Result<(), Fault> {
        while self.next == Token::Word("property") {
            let mut is_quoted = false;
            let end = self.rest.find(|character| {
                is_quoted ^= character == '"';
                character == ';' && !is_quoted
            });
            self.pass(end.ok_or_else(|| (self.line, "this property has no closing `;`".into()))? + 1);
            self.advance()?;
        }
        Ok(())
    }
}
