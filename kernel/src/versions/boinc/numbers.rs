//! Numbers in tags and in the text that hosts report. `core`'s float parser can panic.

/// A decimal such as `0500`, `.5`, `-1` or `1e12`. It is the nearest `f64` if it has at most 15
/// digits and its point moves at most 22 places.
pub(super) fn decimal(text: &[u8]) -> Option<f64> {
    let (negative, text) = signed(text);
    let mut parts = text.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let (significand, mut exponent) = (parts.next()?, 0i64);
    if let Some((negative, digits)) = parts.next().map(signed) {
        let (size @ 0..=400, []) = leading(digits)? else { return None };
        exponent = if negative { -(size as i64) } else { size as i64 };
    }
    let (mut digits, mut any, mut past_point) = (0u64, false, false);
    for byte in significand {
        match byte {
            b'.' if !past_point => past_point = true,
            b'0'..=b'9' if digits < u64::MAX / 10 => {
                (digits, any) = (digits * 10 + u64::from(byte - b'0'), true);
                exponent -= i64::from(past_point);
            }
            b'0'..=b'9' => exponent += i64::from(!past_point),
            _ => return None,
        }
    }
    while digits != 0 && digits % 10 == 0 && exponent < 0 {
        (digits, exponent) = (digits / 10, exponent + 1);
    }
    let power = (0..exponent.unsigned_abs().min(400)).fold(1.0, |power, _| power * 10.0);
    let size = if exponent < 0 { digits as f64 / power } else { digits as f64 * power };
    (any && size.is_finite()).then_some(if negative { -size } else { size })
}

fn signed(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

/// The number that the text starts with, and the rest.
fn leading(text: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) =
        text.split_at_checked(text.iter().take_while(|it| it.is_ascii_digit()).count())?;
    let mut digits = digits.iter().map(|digit| u32::from(digit - b'0'));
    let first = digits.next()?;
    let number = digits.try_fold(first, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    Some((number.into(), rest))
}

/// The first `N` of the dotted numbers that the text starts with, if it has at least `least`.
fn dotted<const N: usize>(text: &[u8], least: usize) -> Option<[u64; N]> {
    let (mut numbers, mut rest) = ([0; N], Some(text.trim_ascii_start()));
    for (index, number) in numbers.iter_mut().enumerate() {
        match rest.and_then(leading) {
            Some((found, after)) => (*number, rest) = (found, after.strip_prefix(b".")),
            None if index < least => return None,
            None => break,
        }
    }
    Some(numbers)
}

/// What follows the first `marker`.
#[inline]
fn after<'a, const N: usize>(text: &'a [u8], marker: &[u8; N]) -> Option<&'a [u8]> {
    let mut rest = text;
    loop {
        match rest.split_first_chunk() {
            Some((head, tail)) if head == marker => return Some(tail),
            _ => rest = rest.split_first()?.1,
        }
    }
}

pub(super) fn mentions<const N: usize>(text: &str, word: &[u8; N]) -> bool {
    after(text.as_bytes(), word).is_some()
}

/// a.b.c as a*10000 + b*100 + c. A patch level stops at 99, or it would pass for a later minor.
fn release(text: &[u8], least: usize) -> Option<u64> {
    dotted(text, least).map(|[major, minor, patch]| major * 10_000 + minor * 100 + patch.min(99))
}

/// The systems whose version text has a known form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OsFamily {
    Darwin,
    Windows,
    Android,
    Linux,
}

impl OsFamily {
    pub fn of(name: &str) -> Option<Self> {
        (mentions(name, b"Darwin").then_some(Self::Darwin))
            .or_else(|| mentions(name, b"Windows").then_some(Self::Windows))
            .or_else(|| mentions(name, b"Android").then_some(Self::Android))
            .or_else(|| mentions(name, b"Linux").then_some(Self::Linux))
    }

    pub fn number(self, version: &str) -> Option<u64> {
        let version = version.as_bytes();
        let number = match self {
            Self::Darwin | Self::Android => release(version, 3)?,
            Self::Linux => release(after(version, b"[").unwrap_or(version), 3)?,
            // Builds spill into the minor, and projects' files count on that.
            Self::Windows => {
                let opening = version.iter().rposition(|&byte| byte == b'(')?;
                let [major, minor, build, revision] = dotted(version.get(opening + 1..)?, 4)?;
                major * 100_000_000 + minor * 1_000_000 + build * 100 + revision
            }
        };
        (number != 0).then_some(number)
    }
}

/// a.b as a*100 + b.
pub(super) fn libc_number(text: &[u8]) -> Option<u64> {
    dotted(text, 2).map(|[major, minor]| major * 100 + minor)
}

pub(super) fn host_libc_number(os_version: &str) -> Option<u64> {
    libc_number(after(os_version.as_bytes(), b"|libc ")?)
}

pub(super) fn android_number(os_version: &str) -> Option<u64> {
    release(after(os_version.as_bytes(), b"(Android ")?, 1)
}

pub(super) fn vbox_number(version: &str) -> Option<u64> {
    release(version.as_bytes(), 3).filter(|_| !mentions(version, b"unusable"))
}

pub(super) fn cal_number(version: &str) -> Option<u64> {
    dotted(version.as_bytes(), 3).map(|[a, b, c]| a * 10_000_000 + b * 10_000 + c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_agree_with_the_standard_parser() {
        let good = "0 0500 0900 .5 5. -1 +2 0.33 1e12 2.5E-3 4373760000000.000000 1.199 1e22";
        for text in good.split(' ') {
            assert_eq!(decimal(text.as_bytes()), text.parse().ok(), "{text}");
        }
        for text in ["", ".", "-", "1e", "e5", "1,5", "1.2.3", "0x10", "nan", "1e999", "4 GB"] {
            assert_eq!(decimal(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_long_patch_level_stays_below_the_next_minor() {
        assert_eq!(OsFamily::Linux.number("Ubuntu [5.4.150-generic|libc 2.31]"), Some(50_499));
        assert_eq!(OsFamily::Linux.number("Gentoo [unknown|libc 2.38]"), None);
        assert_eq!(OsFamily::Windows.number("Core (x), (10.00.19045.00)"), Some(1_001_904_500));
        assert_eq!(android_number("6.1.25 (Android 14)"), Some(140_000));
        assert_eq!(vbox_number("99999999999.1.1"), None);
    }
}
