use memo::Key;

#[derive(Key)]
struct Misspelled(#[memo(skipp)] u8);

#[derive(Key)]
struct Both(#[memo(skip, file)] String);

#[derive(Key)]
struct Quoted(#[memo(with = "str::len")] String);

#[derive(Key)]
struct Valued(#[memo(skip = true)] u8);

#[derive(Key)]
#[memo(skip)]
struct OnTheType;

#[derive(Key)]
enum OnAVariant {
    #[memo(skip)]
    One,
}

#[derive(Key)]
union Either {
    number: u8,
}

struct Connection;

#[derive(Key)]
struct NoKey {
    connection: Connection,
}

#[derive(Key)]
struct Unquoted {
    #[memo(rename = old)]
    new: u8,
}

#[derive(Key)]
struct NameTaken {
    old: u8,
    #[memo(rename = "old")]
    new: u8,
}

#[derive(Key)]
struct Twice {
    #[memo(rename = "old", rename = "older")]
    new: u8,
}

#[derive(Key)]
struct NoName(#[memo(rename = "old")] u8);

#[derive(Key)]
struct Positional(#[memo(skip_if_default)] u8, u8);

#[derive(Key)]
struct NeverCounted {
    #[memo(skip, skip_if_default)]
    verbose: bool,
}

#[derive(Key)]
struct NoDefault {
    #[memo(skip_if_default)]
    address: std::net::IpAddr,
}

fn main() {}
