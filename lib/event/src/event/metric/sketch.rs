//! A DDSketch with the Datadog Agent's parameters, which are the ones that Vector uses.

use serde::{Serialize, Serializer};
use serde_json::json;

/// The ratio between the limits of neighbouring bins.
const GAMMA: f64 = 1.0 + 2.0 / 128.0;
/// The key of the bin that begins at 1, such that bin 1 holds 1e-9.
const KEY_OF_ONE: i32 = 1338;

/// Observations counted in bins of equal relative width.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sketch {
    /// Each bin's key and count, by ascending key.
    #[serde(serialize_with = "unzipped")]
    pub bins: Vec<(i16, u64)>,
    /// How many observations there were. If none, the figures below mean nothing.
    pub count: u64,
    /// The smallest.
    pub min: f64,
    /// The largest.
    pub max: f64,
    /// Their sum.
    pub sum: f64,
    /// Their mean.
    pub avg: f64,
}

fn unzipped<S: Serializer>(bins: &[(i16, u64)], serializer: S) -> Result<S::Ok, S::Error> {
    let (keys, counts): (Vec<_>, Vec<_>) = bins.iter().copied().unzip();
    json!({"k": keys, "n": counts}).serialize(serializer)
}

/// Vector's JSON names the kind of sketch.
pub(super) fn tagged<S: Serializer>(sketch: &Sketch, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("AgentDDSketch", sketch)])
}

fn lower_limit(key: i16) -> f64 {
    let size = match key.unsigned_abs() {
        0 => return 0.0,
        0x7fff.. => f64::INFINITY,
        size => GAMMA.powf((i32::from(size) - KEY_OF_ONE).into()),
    };
    size.copysign(key.into())
}

fn key_of(value: f64) -> i16 {
    let key = value.abs().log(GAMMA).round_ties_even() + f64::from(KEY_OF_ONE);
    key.max(0.0).min(i16::MAX.into()).copysign(value) as i16
}

impl Sketch {
    /// One value, observed `count` times.
    pub fn of(value: f64, count: u64) -> Self {
        let (bins, sum) = (vec![(key_of(value), count)], value * count as f64);
        Self { bins, count, min: value, max: value, sum, avg: value }
    }

    /// Adds another sketch's observations.
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        if self.count == 0 {
            *self = Self { min: other.min, max: other.max, ..Self::default() };
        }
        for &(key, count) in &other.bins {
            match self.bins.binary_search_by_key(&key, |(key, _)| *key) {
                Ok(at) => self.bins[at].1 = self.bins[at].1.saturating_add(count),
                Err(at) => self.bins.insert(at, (key, count)),
            }
        }
        self.count = self.count.saturating_add(other.count);
        self.sum += other.sum;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.avg = self.sum / self.count as f64;
    }

    /// An estimate of the value at a quantile from 0 to 1, unless the sketch is empty.
    pub fn quantile(&self, quantile: f64) -> Option<f64> {
        let rank = (quantile * self.count.checked_sub(1)? as f64).round_ties_even();
        if quantile <= 0.0 || quantile >= 1.0 {
            return Some(if quantile <= 0.0 { self.min } else { self.max });
        }
        let mut seen = 0.0;
        let estimate = self.bins.iter().enumerate().find_map(|(index, &(key, count))| {
            seen += count as f64;
            (seen > rank).then(|| {
                let (limit, share) = (lower_limit(key), (seen - rank) / count as f64);
                let low = if index == 0 { self.min } else { limit };
                (low * share + limit * GAMMA * (1.0 - share)).max(self.min).min(self.max)
            })
        });
        Some(estimate.unwrap_or(f64::NAN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_two_percent() {
        let mut sketch = Sketch::default();
        assert_eq!(sketch.quantile(0.5), None);
        (-1000..=9000).for_each(|value| sketch.merge(&Sketch::of(value.into(), 1)));
        for (quantile, exact) in [(0.0, -1000.0), (0.5, 4000.0), (0.99, 8900.0), (1.0, 9000.0)] {
            assert!((sketch.quantile(quantile).unwrap() / exact - 1.0).abs() < 0.02);
        }
    }
}
