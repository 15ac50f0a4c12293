//! The options with which `show`, `cat` and `rm` choose entries.

use clap::Args;
use memo::__private::admin::Selection;

#[derive(Args)]
pub struct Filter {
    /// Only entries whose key contains this text
    #[arg(short, long, visible_alias = "filter", value_name = "TEXT", allow_hyphen_values = true)]
    key: Option<String>,
    /// Only entries of functions whose path contains this text
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,
}

impl Filter {
    /// At most `limit` of the entries that match.
    pub fn first(&self, limit: usize) -> Selection<'_> {
        let [key, function] =
            [&self.key, &self.function].map(|it| it.as_deref().unwrap_or_default());
        Selection { key, function, limit }
    }

    /// Whether an option was given as an empty text, which every entry contains.
    pub fn has_empty_text(&self) -> bool {
        [&self.key, &self.function].into_iter().flatten().any(String::is_empty)
    }
}
