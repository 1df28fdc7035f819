//! Keeps passwords and keys out of everything that is shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A URL's password, or a parameter that holds one.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?i)(://[^:/\s]*:)(\S*|[^'"\n]*)(@)|((?:password|passwd|pwd|secret|token)\w*(?:=|:-))([^&;\s"'}]+)()"#,
    )
    .expect("a valid pattern")
});

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)pass|pwd|secret|token|credential|(api|access|private)_?key").expect("a valid pattern")
});

/// The values that a job took from variables with a secret's name.
#[derive(Default, Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn note(&mut self, variable: &str, value: &str) {
        // Masking a shorter value would blot out ordinary words.
        if SECRET_NAME.is_match(variable) && value.len() >= 4 {
            self.0.push(value.to_owned());
        }
    }

    /// Puts a star for each byte of a secret, so that offsets into the text still hold.
    pub fn mask(&self, text: &str) -> String {
        let stars = |secret: &str| "*".repeat(secret.len());
        let text = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, &stars(secret)));
        let masked = CREDENTIAL.replace_all(&text, |found: &Captures| {
            let (whole, [before, secret, after]) = found.extract();
            let is_variable = secret.starts_with("${") && !secret.contains(":-");
            if is_variable { whole.to_owned() } else { format!("{before}{}{after}", stars(secret)) }
        });
        masked.into_owned()
    }
}
