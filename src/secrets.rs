//! Keeps passwords and keys out of everything that is shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A URL's password, or a parameter that holds a key.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        concat!(
            r#"(?i)(://[^:/\s]*:)(\S*|[^'"\n]*)(@)"#,
            r#"|((?:(?:password|passwd|pwd|secret|token|signature|credential|api[-_]?key)\w*|[?&](?:key|sig|auth))(?:=|:-))([^&;\s"'}]+)()"#,
        ),
    )
    .expect("a valid pattern")
});

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)pass|pwd|secret|token|credential|(api|access|private)_?key").expect("a valid pattern")
});

/// A key, which is never shown.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
pub struct Secret(String);

impl From<&str> for Secret {
    fn from(key: &str) -> Self {
        Self(key.to_owned())
    }
}

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    /// `None` if it is too short to be told from an ordinary word.
    pub(crate) fn telling_part(&self) -> Option<&str> {
        self.0.split_whitespace().next_back().filter(|word| word.len() >= 6)
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("***")
    }
}

/// A job's keys, and the values that it took from variables with a secret's name.
#[derive(Default, Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn note(&mut self, variable: &str, value: &str) {
        // Masking a shorter value would blot out ordinary words.
        if SECRET_NAME.is_match(variable) && value.len() >= 4 {
            self.0.push(value.to_owned());
        }
    }

    /// For the value of an option that holds a key. Of `Bearer KEY`, that is the last word.
    pub fn add(&mut self, value: &str) {
        self.0.extend(Secret::from(value).telling_part().map(str::to_owned));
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
