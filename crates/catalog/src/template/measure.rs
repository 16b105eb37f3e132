//! Rewrites a template so that it pays for each list and mapping that it uses, by their size as text.
//!
//! The engine's fuel does not see that size. `[text] * 99999999` and `[[a, a], [a, a]]` cost it nothing, and
//! then fill the memory when they are printed or joined. So every *term*, which is a product or one
//! operand, passes through a filter that charges for it, and so does the input of every filter.

use std::ops::Range;

use super::cost::MEASURE;
use super::tokens::{Edit, closers, edited, is_name, tags};

const SIGNS_BETWEEN_TERMS: [&str; 7] = [",", ":", "=", "<", ">", "!", "~"];
const WORDS_BETWEEN_TERMS: [&str; 6] = ["and", "or", "not", "in", "if", "else"];

/// What is malformed is left for the engine to report.
pub(super) fn with_measures(source: &str) -> String {
    let mut edits = Vec::new();
    for tag in tags(source) {
        let text = |index: usize| tag.tokens.get(index).map_or("", |token| &source[token.clone()]);
        let closers = closers(tag.tokens.len(), text);
        let mut rewriter = Rewriter { source, tokens: &tag.tokens, closers, edits: &mut edits };
        rewriter.tag(tag.is_statement);
    }
    edited(source, edits)
}

/// Whether an operand must follow this token of a term. The start of a term counts as an empty one.
fn is_operator(token: &str) -> bool {
    matches!(token, "" | "*" | "/" | "%" | "+" | "-")
}

struct Rewriter<'a> {
    source: &'a str,
    tokens: &'a [Range<usize>],
    closers: Vec<Option<usize>>,
    edits: &'a mut Vec<Edit>,
}

impl<'a> Rewriter<'a> {
    fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &self.source[token.clone()])
    }

    fn before(&self, at: usize, steps: usize) -> &'a str {
        at.checked_sub(steps).map_or("", |at| self.text(at))
    }

    fn tag(&mut self, is_statement: bool) {
        let Some(last) = self.tokens.len().checked_sub(1) else { return };
        let is_sign = |at: usize| matches!(self.text(at), "-" | "+");
        // A sign directly after the opening or before the closing controls white space.
        let follows_opening = self.source[..self.tokens[0].start].ends_with(['{', '%']);
        let start = usize::from(is_sign(0) && follows_opening);
        let end = last + usize::from(!is_sign(last));
        if !is_statement {
            // One variable alone was paid for when it was made.
            if end > start + 1 {
                self.terms(start..end);
            }
            return;
        }
        let after = |wanted: &[&str]| {
            let found = self.outer(start..end).find(|at| wanted.contains(&self.text(*at)));
            found.map_or(end, |at| at + 1)
        };
        match self.text(start) {
            "for" => self.terms(after(&["in"])..end),
            "set" if self.before(after(&["=", "|"]), 1) == "=" => self.terms(after(&["="])..end),
            // These apply filters to their body.
            "set" => self.term(after(&["|"])..end),
            _ => self.terms(start + 1..end),
        }
    }

    /// The tokens of a range that are within no brackets. A pair of brackets is given by its opening one.
    fn outer(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |at: &usize| Some(self.closers.get(*at)?.unwrap_or(*at) + 1);
        std::iter::successors(Some(range.start), next).take_while(move |at| *at < range.end)
    }

    fn terms(&mut self, range: Range<usize>) {
        let mut start = range.start;
        for at in Vec::from_iter(self.outer(range.clone())) {
            if !self.is_between_terms(at, start) {
                continue;
            }
            let is_assigned_to = self.text(at) == "=" && self.text(at + 1) != "=";
            if !is_assigned_to {
                self.term(start..at);
            }
            start = at + 1;
        }
        self.term(start..range.end);
    }

    fn is_between_terms(&self, at: usize, term_start: usize) -> bool {
        let previous = if at > term_start { self.before(at, 1) } else { "" };
        // Whether a token is the name of a test, or the `not` before one.
        let is_of_test = |at: usize| {
            self.before(at, 1) == "is" || (self.before(at, 1), self.before(at, 2)) == ("not", "is")
        };
        match self.text(at) {
            "+" | "-" => {
                let is_exponent = previous.starts_with(|c: char| c.is_ascii_digit())
                    && previous.ends_with(['e', 'E'])
                    && !previous.contains(['x', 'X']);
                !is_operator(previous) && !is_exponent && !is_of_test(at - 1)
            }
            // It unpacks the arguments of a call.
            "*" => previous.is_empty(),
            // It ends the head of a loop, unless it is the name of a variable.
            "recursive" => !is_operator(previous) && !matches!(previous, "." | "|"),
            word if WORDS_BETWEEN_TERMS.contains(&word) => {
                !matches!(previous, "." | "|") && !is_of_test(at)
            }
            sign => SIGNS_BETWEEN_TERMS.contains(&sign),
        }
    }

    fn term(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        let outer = Vec::from_iter(self.outer(range.clone()));
        // A filter binds more tightly than `*`, which is the only operator in a term that makes a list.
        let is_product = outer.iter().any(|at| self.text(*at) == "*");
        if is_product {
            self.insert(self.tokens[range.start].start, "(".to_owned());
        }
        for at in outer {
            match self.closers[at] {
                Some(closer) => self.terms(at + 1..closer),
                None if self.text(at) == "|" => {
                    self.insert(self.tokens[at].start, format!("|{MEASURE}"));
                }
                None => {}
            }
        }
        let first = self.text(range.start);
        let is_literal = range.len() == 1 && !is_name(first);
        if !is_literal {
            let closing = if is_product { ")" } else { "" };
            self.insert(self.tokens[range.end - 1].end, format!("{closing}|{MEASURE}"));
        }
    }

    fn insert(&mut self, at: usize, text: String) {
        self.edits.push((at..at, text));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_term_is_measured_and_no_target_is() {
        // The rewrite adds a filter for each `@`, and round brackets for `‹` and `›`.
        for marked in [
            "{{ year }} {{- a.b@ -}}",
            "{{ ‹[a@, 1] * -2›@ ~ b@|f(c=d@)@|g@ }}",
            "{{ 1e-5@ + f(*a@)@ if a is not in b@ else c[1:d@]@ }}",
            "{% for (a, b) in c@ if a@ == 1 recursive %}",
            "{% set a, b = c@, 'd' %}{% set e | f(g@)@ %}{% with (h, i) = j@ %}{% endwith %}",
        ] {
            let filter = format!("|{}", super::MEASURE);
            let expected = marked.replace('@', &filter).replace('‹', "(").replace('›', ")");
            assert_eq!(super::with_measures(&marked.replace(['@', '‹', '›'], "")), expected);
        }
    }
}
