//! Names in source text, found without parsing it.

/// Where `name` stands in `text` as a whole word.
pub(crate) fn places_of<'a>(name: &'a str, text: &'a str) -> impl Iterator<Item = usize> + 'a {
    let places = text.match_indices(name).map(|(at, _)| at).take_while(|_| !name.is_empty());
    places.filter(|at| !text[..*at].ends_with(is_in_a_word) && !text[at + name.len()..].starts_with(is_in_a_word))
}

pub(crate) fn is_in_a_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}
