//! Equality, hashing and order.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use axiom_schema::times::comparable;

use super::record::FEW_KEYS;
use super::{KeyOrder, List, Record, Value};

impl Value {
    /// The language's `eq`: as [`is_same`](Self::is_same), except that a bare NaN equals nothing.
    pub(crate) fn equals(&self, other: &Self) -> bool {
        if let (Self::Number(one), Self::Number(other)) = (self, other) {
            one == other
        } else {
            self.is_same(other)
        }
    }

    /// As `==`, except that two spellings of one time are the same.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => comparable(one) == comparable(other),
            (Self::List(one), Self::List(other)) => one.matches(other, Self::is_same),
            (Self::Record(one), Self::Record(other)) => one.matches(other, Self::is_same),
            _ => self == other,
        }
    }

    /// Whether no program can tell the two apart: key order and the sign of zero count.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => one.to_bits() == other.to_bits(),
            (Self::List(one), Self::List(other)) => one.matches(other, Self::is_identical),
            (Self::Record(one), Self::Record(other)) => {
                one.shares(other)
                    || one.len() == other.len()
                        && one
                            .iter()
                            .zip(other.iter())
                            .all(|(a, b)| a.0 == b.0 && a.1.is_identical(b.1))
            }
            _ => self == other,
        }
    }

    /// The language's order. It is not total where NaN is involved, or numbers meet other types.
    pub(crate) fn compare(&self, other: &Self, keys: KeyOrder) -> Ordering {
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => {
                one.partial_cmp(other).unwrap_or(Ordering::Greater)
            }
            (Self::Text(one), Self::Text(other)) => comparable(one).cmp(&comparable(other)),
            _ => self.text_in(keys).cmp(&other.text_in(keys)),
        }
    }

    /// The order of queries, which is total: booleans, then numbers with NaN last, then texts.
    pub(crate) fn total_order(&self, other: &Self) -> Ordering {
        let class = |value: &Self| match value {
            Self::Bool(_) => 0,
            Self::Number(_) => 1,
            Self::Text(_) => 2,
            Self::List(_) | Self::Record(_) => 3,
            Self::Null => 4,
        };
        match (self, other) {
            (Self::Text(one), Self::Text(other)) => comparable(one).cmp(&comparable(other)),
            (Self::Number(one), Self::Number(other)) => {
                one.partial_cmp(other).unwrap_or_else(|| one.is_nan().cmp(&other.is_nan()))
            }
            (Self::Bool(one), Self::Bool(other)) => one.cmp(other),
            (Self::List(_) | Self::Record(_), Self::List(_) | Self::Record(_)) => {
                self.canonical().cmp(&other.canonical())
            }
            _ => class(self).cmp(&class(other)),
        }
    }

    /// A hash that is equal for values that are [the same](Self::is_same). It is SipHash, because
    /// callers choose what is hashed.
    pub(crate) fn fingerprint(&self) -> u64 {
        fingerprint(self)
    }
}

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl List {
    fn matches(&self, other: &Self, is_match: impl Fn(&Value, &Value) -> bool) -> bool {
        if self.shares(other) || self.len() != other.len() {
            return self.len() == other.len();
        }
        if let (Some(one), Some(other)) = (self.as_long(), other.as_long()) {
            let mut differences = one.differences(other);
            // Members can be paired by key only as far as both lists have the same keys.
            loop {
                match differences.next() {
                    None => return true,
                    Some((_, [Some(one), Some(other)])) if is_match(one, other) => {}
                    Some((_, [Some(_), Some(_)])) => return false,
                    Some(_) => break,
                }
            }
        }
        self.iter().zip(other.iter()).all(|(a, b)| is_match(a, b))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Number(one), Self::Number(other)) => {
                one == other || one.is_nan() && other.is_nan()
            }
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::List(one), Self::List(other)) => one == other,
            (Self::Record(one), Self::Record(other)) => one == other,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.matches(other, Value::eq)
    }
}

impl Record {
    fn matches(&self, other: &Self, is_match: impl Fn(&Value, &Value) -> bool) -> bool {
        if self.shares(other) || self.len() != other.len() {
            return self.len() == other.len();
        }
        if self.len() <= FEW_KEYS {
            return self
                .iter()
                .all(|(key, value)| other.get(key).is_some_and(|other| is_match(value, other)));
        }
        let other: HashMap<_, _> = other.iter().collect();
        self.iter().all(|(key, value)| other.get(key).is_some_and(|other| is_match(value, other)))
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.matches(other, Value::eq)
    }
}

/// A value as the key of a group or the identity of a row, where those that are [the
/// same](Value::is_same) are one.
#[derive(Clone)]
pub(crate) struct Key<V = Value>(pub V);

impl<V: Borrow<Value>> PartialEq for Key<V> {
    fn eq(&self, other: &Self) -> bool {
        self.0.borrow().is_same(other.0.borrow())
    }
}

impl<V: Borrow<Value>> Eq for Key<V> {}

impl<V: Borrow<Value>> Hash for Key<V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.borrow().hash(state);
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Number(number) if number.is_nan() || *number == 0.0 => {
                number.is_nan().hash(state)
            }
            Self::Number(number) => number.to_bits().hash(state),
            Self::Text(text) => comparable(text).hash(state),
            Self::List(list) => {
                list.len().hash(state);
                for member in list.iter() {
                    member.hash(state);
                }
            }
            Self::Record(record) => {
                record.iter().map(fingerprint).fold(0, u64::wrapping_add).hash(state)
            }
        }
    }
}
