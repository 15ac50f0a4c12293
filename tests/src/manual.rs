//! Compiles every Rust snippet in the README and the manual, as doctests.

macro_rules! pages {
    ($($name:ident)*) => {
        $(#[doc = include_str!(concat!("../../docs/", stringify!($name), ".md"))]
        mod $name {})*

        #[cfg(test)]
        const PAGES: &[&str] = &[$(concat!(stringify!($name), ".md")),*];
    };
}

pages!(architecture builds cli costly examples format guarantees guide invalidation keys options performance pipelines remote runtime switching values);

#[doc = include_str!("../../README.md")]
mod readme {}

#[test]
fn every_page_is_listed_here_and_in_the_readme() {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let names = crate::files(&docs)
        .into_iter()
        .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    assert_eq!(names.filter(|name| name.ends_with(".md")).collect::<Vec<_>>(), PAGES);
    let readme = include_str!("../../README.md");
    assert!(PAGES.iter().all(|page| readme.contains(&format!("(docs/{page})"))));
}
