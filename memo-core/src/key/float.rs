//! Floats as Python's `repr` writes them.

use std::io::Write;

/// The digits come from `zmij`, which rounds a tie to even as Python does; the standard library
/// rounds it up. Only the digits are taken, so a change in `zmij`'s layout changes no key.
pub(super) fn write<F: zmij::Float + Into<f64>>(out: &mut Vec<u8>, x: F) {
    let wide: f64 = x.into();
    if wide.is_nan() {
        return out.extend(b"NaN");
    }
    if wide.is_sign_negative() {
        out.push(b'-');
    }
    if wide.is_infinite() {
        return out.extend(b"Infinity");
    }
    if wide == 0.0 {
        return out.extend(b"0.0");
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(x);
    let shortest = shortest.strip_prefix('-').unwrap_or(shortest);
    let may_be_exponent = &shortest.as_bytes()[shortest.len().saturating_sub(5)..];
    // In this range, plain digits around a point are Python's layout too.
    if (1e-3..1e12).contains(&wide.abs())
        && !may_be_exponent.contains(&b'e')
        && shortest.bytes().any(|byte| byte == b'.')
    {
        return out.extend_from_slice(shortest.as_bytes());
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));

    let mut all = [b'0'; 32];
    all[..whole.len()].copy_from_slice(whole.as_bytes());
    all[whole.len()..][..fraction.len()].copy_from_slice(fraction.as_bytes());
    let first = all.iter().position(|digit| *digit != b'0').unwrap_or(0);
    let last = all.iter().rposition(|digit| *digit != b'0').unwrap_or(0);
    // The value is 0.DIGITS times ten to the power of `point`.
    let point = whole.len() as i32 - first as i32 + exponent.parse::<i32>().unwrap_or(0);
    lay_out(out, &all[first..=last], point);
}

fn lay_out(out: &mut Vec<u8>, digits: &[u8], point: i32) {
    let zeros = |count| std::iter::repeat_n(b'0', count);
    let places = point.unsigned_abs() as usize;
    match point {
        -3..=0 => {
            out.extend(b"0.");
            out.extend(zeros(places));
            out.extend(digits);
        }
        1..=16 if places < digits.len() => {
            out.extend(&digits[..places]);
            out.push(b'.');
            out.extend(&digits[places..]);
        }
        1..=16 => {
            out.extend(digits);
            out.extend(zeros(places - digits.len()));
            out.extend(b".0");
        }
        _ => {
            out.push(digits[0]);
            if digits.len() > 1 {
                out.push(b'.');
                out.extend(&digits[1..]);
            }
            let _ = write!(out, "e{:+03}", point - 1);
        }
    }
}
