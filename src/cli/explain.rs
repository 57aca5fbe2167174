//! `explain`: a `data_src` value in words.

use super::table::table;
use crate::host::Vendor;
use crate::perf::DataSrc;

#[derive(Debug, thiserror::Error)]
#[error("must be up to 16 hex digits, as `perf script -F data_src` prints them")]
pub struct NotHex;

/// perf prints its own reading after the digits, and people paste both.
pub fn value(text: &str) -> Result<DataSrc, NotHex> {
    let digits = text.split([' ', '\t', '|']).find(|word| !word.is_empty()).ok_or(NotHex)?;
    let digits = digits.strip_prefix("0x").or(digits.strip_prefix("0X")).unwrap_or(digits);
    let value = u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
    value.map(DataSrc).ok_or(NotHex)
}

pub fn explain(source: DataSrc) -> String {
    let level = match [Vendor::Intel, Vendor::Amd].map(|vendor| source.level(vendor)) {
        [level, on_amd] if level == on_amd => format!("level={level}"),
        [level, on_amd] => format!("level={level} (on AMD: {on_amd})"),
    };
    let verdict = match source.op() {
        Some(op) => format!("op={op} {level} snoop={}", source.snoop()),
        None => "neither a load nor a store, so it has no level and is not counted".into(),
    };
    let fields =
        source.fields().map(|(name, value, words)| [name.into(), format!("{value:#x}"), words]);
    let note = match source.0 >> DataSrc::BITS {
        0 => "",
        _ => "  Its highest bits mean nothing so far. Is it a data_src value, and in hex?\n",
    };
    format!("{:#x}: {verdict}\n{}{note}", source.0, table(["", ">", ""], fields))
}
