//! Finds what a misspelt word was meant to be.

/// The candidate nearest to `word`, if one is near enough to be what was meant.
///
/// Case is ignored, and about one character in three may be wrong, missing or swapped.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = (word.len() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Advice for a `word` that is none of the `candidates`.
pub(crate) fn advice(word: &str, candidates: &[&str]) -> String {
    match (closest(word, candidates.iter().copied()), candidates) {
        (Some(meant), _) => format!("did you mean `{meant}`?"),
        (None, []) => "remove it: nothing can be set here".to_owned(),
        (None, [only]) => format!("expected `{only}`"),
        (None, _) => format!("expected one of `{}`", candidates.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::closest;

    #[test]
    fn only_near_words_are_suggested() {
        let keys = ["topic", "type", "endpoint"];
        assert_eq!(closest("tpye", keys), Some("type"));
        assert_eq!(closest("TOPICS", keys), Some("topic"));
        assert_eq!(closest("project", keys), None);
        assert_eq!(closest("", keys), None);
    }
}
