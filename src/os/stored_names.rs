//! For tests: holds a type to the field and variant names that releases have stored.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A later release may write more fields.
fn is_within(sample: &Value, written: &Value) -> bool {
    match (sample, written) {
        (Value::Object(sample), Value::Object(written)) => {
            sample.iter().all(|(name, value)| written.get(name).is_some_and(|other| is_within(value, other)))
        }
        (Value::Array(sample), Value::Array(written)) => {
            sample.len() == written.len() && sample.iter().zip(written).all(|(value, other)| is_within(value, other))
        }
        _ => sample == written,
    }
}

/// Each line of `tests/stored/names-1/NAME.jsonl` must be read as a `T`, and be written back with nothing lost.
pub fn assert_names_are_kept<T: Serialize + DeserializeOwned>(name: &str) {
    let samples = std::fs::read_to_string(format!("{}/tests/stored/names-1/{name}.jsonl", env!("CARGO_MANIFEST_DIR")));
    for line in samples.unwrap().trim_end().split('\n') {
        let written = serde_json::to_value(serde_json::from_str::<T>(line).expect(line)).unwrap();
        assert!(is_within(&serde_json::from_str(line).unwrap(), &written), "{line}\nis written back as\n{written}");
    }
}
