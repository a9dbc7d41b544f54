//! Kubernetes' quantities, such as `500m` and `2Gi`, as numbers to compare.

use serde_json::Value;

/// `None` if the value is missing or no quantity.
pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let number = text.trim_end_matches(char::is_alphabetic);
    let suffix = &text[number.len()..];
    let (letter, base) = suffix.strip_suffix('i').map_or((suffix, 1000f64), |rest| (rest, 1024.0));
    let letters = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let letter = if letter == "K" { "k" } else { letter };
    let power = letters.iter().position(|known| *known == letter)? as i32 - 3;
    let number: f64 = number.parse().ok()?;
    // Dividing keeps 1000m exactly 1.
    Some(if power < 0 { number / base.powi(-power) } else { number * base.powi(power) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_notation_is_read() {
        let written = ["8", "1500m", "2k", "3M", "1G", "1E", "1Ki", "1.5Mi", "2e3", "7u"];
        let meant = [8.0, 1.5, 2e3, 3e6, 1e9, 1e18, 1024.0, 1_572_864.0, 2e3, 7e-6];
        assert_eq!(written.map(|text| quantity(&json!(text))), meant.map(Some));
        let others = [json!(4), json!(null), json!("many"), json!("1x")];
        assert_eq!(others.each_ref().map(quantity), [Some(4.0), None, None, None]);
    }
}
