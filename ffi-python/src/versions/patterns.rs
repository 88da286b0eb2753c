//! POSIX extended regular expressions.

use regex::bytes::{Regex, RegexBuilder};

/// The error is the last line of the library's, which names the fault.
pub(super) fn compile(posix: &str) -> Result<Regex, String> {
    let built =
        RegexBuilder::new(&respell(posix)?).unicode(false).dot_matches_new_line(true).build();
    built.map_err(|error| {
        let text = error.to_string();
        text.lines().last().unwrap_or_default().trim_start_matches("error: ").into()
    })
}

/// The two dialects differ inside brackets, where POSIX has no escapes, nesting or set operators.
/// Perl's additions are refused, as a C library would read them otherwise.
fn respell(posix: &str) -> Result<String, String> {
    let (mut spelt, mut rest) = (String::new(), posix);
    // Inside brackets, where their first member goes: a `]` there does not close them.
    let mut members_start = None;
    while let Some(next) = rest.chars().next() {
        let mut len = next.len_utf8();
        match (members_start, next) {
            (None, '\\') if rest[1..].starts_with(is_perl_escape) => {
                return Err(format!("POSIX has no {}, only classes like [[:digit:]]", &rest[..2]));
            }
            (None, '\\') => len += rest[1..].chars().next().map_or(0, char::len_utf8),
            (None, '(' | '+' | '}') if rest[1..].starts_with('?') => {
                return Err(format!("POSIX has no {}", &rest[..2]));
            }
            (None, '[') => {
                len += usize::from(rest.starts_with("[^"));
                members_start = Some(spelt.len() + len);
            }
            (Some(_), '[') if rest.starts_with("[:") => len = class_len(rest)?,
            (Some(_), '[') if rest.starts_with("[.") || rest.starts_with("[=") => {
                return Err("collating elements and equivalence classes are not supported".into());
            }
            (Some(start), ']') if spelt.len() > start => members_start = None,
            (Some(_), '\\' | '[' | ']' | '&' | '~') => spelt.push('\\'),
            (Some(_), '-') if spelt.ends_with('-') => spelt.push('\\'),
            _ => {}
        }
        spelt.push_str(&rest[..len]);
        rest = &rest[len..];
    }
    Ok(spelt)
}

/// Those for words, spaces and their boundaries mean the same in GNU's C library.
fn is_perl_escape(letter: char) -> bool {
    letter.is_ascii_alphanumeric() && !"wWsSbB".contains(letter)
}

/// The library would read a misspelt class as a set of its letters.
fn class_len(text: &str) -> Result<usize, String> {
    let classes = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit";
    let name = text[2..].split_once(":]").map(|(name, _)| name);
    let known = name.filter(|name| classes.split(' ').any(|class| class == *name));
    known.map(|name| name.len() + 4).ok_or_else(|| "unknown character class".into())
}
