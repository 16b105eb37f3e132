//! Rewrites two forms that Intake's templates use and minijinja has no hook for.
//!
//! `'%02d' % n` becomes a call of a filter, and each bare word in `env(NAME, fallback)` gets its own
//! name as a default.

use std::collections::HashSet;

use super::python::PERCENT;
use super::tokens::{Tag, closers, edited, is_name, is_quoted, is_word_part, tags};

pub(super) struct Rewritten {
    pub(super) text: String,
    /// The bare words in `env(...)`. Each is taken as text unless a variable has its name.
    pub(super) bare_words: HashSet<String>,
}

/// `is_text` tells whether a variable holds text. What is malformed is left for the engine to report.
pub(super) fn for_minijinja(source: &str, is_text: impl Fn(&str) -> bool) -> Rewritten {
    let mut edits = Vec::new();
    let mut bare_words = HashSet::new();
    for Tag { tokens, .. } in tags(source) {
        let text = |index: usize| tokens.get(index).map_or("", |token| &source[token.clone()]);
        let closers = closers(tokens.len(), text);
        for at in 0..tokens.len() {
            let before = |steps: usize| at.checked_sub(steps).map_or("", text);
            let follows_text =
                is_quoted(before(1)) || (is_text(before(1)) && !matches!(before(2), "." | "|"));
            if text(at) == "%"
                && follows_text
                && let Some(last) = operand_end(at + 1, text, &closers)
            {
                edits.push((tokens[at].clone(), format!("|{PERCENT}(")));
                edits.push((tokens[last].end..tokens[last].end, ")".to_owned()));
            }
            let opens_call =
                |steps| before(steps) == "(" && matches!(before(steps + 1), "env" | "client_env");
            let is_argument = opens_call(1) || (before(1) == "," && opens_call(3));
            if is_argument && is_name(text(at)) && matches!(text(at + 1), "," | ")") {
                edits.push((tokens[at].end..tokens[at].end, format!("|default('{}')", text(at))));
                bare_words.insert(text(at).to_owned());
            }
        }
    }
    Rewritten { text: edited(source, edits), bare_words }
}

/// The last token of the operand at `start`: a value with its signs, attributes, calls, filters and powers.
fn operand_end<'a>(
    mut start: usize,
    text: impl Fn(usize) -> &'a str,
    closers: &[Option<usize>],
) -> Option<usize> {
    let closer = |at: usize| closers.get(at).copied().flatten();
    loop {
        start = (start..).find(|at| !matches!(text(*at), "-" | "+"))?;
        let is_atom = is_quoted(text(start)) || text(start).starts_with(is_word_part);
        let mut last = closer(start).or(is_atom.then_some(start))?;
        loop {
            last = match (text(last + 1), text(last + 2)) {
                ("(" | "[", _) => closer(last + 1)?,
                ("." | "|", word) if word.starts_with(is_word_part) => last + 2,
                ("*", "*") => break,
                _ => return Some(last),
            };
        }
        start = last + 3;
    }
}

#[cfg(test)]
mod tests {
    fn rewritten(source: &str) -> String {
        super::for_minijinja(source, |name| name == "form").text
    }

    #[test]
    fn only_a_percent_after_text_in_an_expression_is_rewritten() {
        assert_eq!(
            rewritten("{{ '%d' % d.a[1](2)|abs ~ 'x' }}"),
            "{{ '%d' |_percent( d.a[1](2)|abs) ~ 'x' }}"
        );
        assert_eq!(rewritten("{{ form%-2**3 }}"), "{{ form|_percent(-2**3) }}");
        for unchanged in [
            "'%d' % n",
            "{{ n % 2 }}",
            "{{ \"'a' % b\" }}",
            "{% if a == 'b' %}",
            "{# {{ 'a' % b }} #}",
            "{% raw %}{{ 'a' % b }}{% endraw %}",
        ] {
            assert_eq!(rewritten(unchanged), unchanged);
        }
    }
}
