//! Made-up reviews, each one line.

const PRODUCTS: [&str; 10] =
    ["kettle", "lamp", "tent", "radio", "chair", "drill", "clock", "scarf", "mixer", "ladder"];
const REMARKS: [&str; 6] = [
    "is great",
    "was great value",
    "broke",
    "arrived late and broke",
    "looked great but broke",
    "is as described",
];
const TIMES: [&str; 5] = ["Day one", "After a week", "After a month", "After a year", "Update"];

pub fn all() -> Vec<String> {
    let mut reviews = Vec::new();
    for product in PRODUCTS {
        for remark in REMARKS {
            reviews.extend(TIMES.map(|time| format!("{time}: the {product} {remark}.")));
        }
    }
    reviews
}
