//! The built-in functions.

use axiom_schema::Diagnostic;
use axiom_schema::graph::{Function, Origin, is_whitespace};
use smallvec::SmallVec;

use super::collections::list_for;
use super::evaluate::if_known;
use super::{Mode, Run, detail};
use crate::error::Outcome;
use crate::program::Code;
use crate::{Value, library};

impl Run<'_> {
    /// Every argument is evaluated first, whatever the function needs. A missing one is null.
    pub(super) fn call(&mut self, function: Function, arguments: &[Code]) -> Outcome {
        use Function::*;
        let sees_unknown_as_null = matches!(function, Required | IsEmpty | NonEmpty | Coalesce)
            && self.mode != Mode::AuthorizationPolicy;
        let mut values = SmallVec::<[Value; 4]>::new();
        for argument in arguments {
            let value = self.evaluate(argument);
            values.push(if sees_unknown_as_null {
                if_known(value)?.unwrap_or_default()
            } else {
                value?
            });
        }
        let [first, second] = [0, 1].map(|position| values.get(position).unwrap_or(&Value::Null));
        if let Some(value) = self.mode.call_in_query(function, first) {
            return Ok(value);
        }
        Ok(match function {
            Required => (!first.is_null()).into(),
            IsEmpty => first.is_blank().into(),
            NonEmpty => (!first.is_blank()).into(),
            Length => match first {
                Value::List(list) => (list.len() as f64).into(),
                _ => (self.text(first)?.encode_utf16().count() as f64).into(),
            },
            Count => (list_for("count", first)?.len() as f64).into(),
            Sum => self.sum(first)?.into(),
            Contains => match first {
                Value::List(list) => self.is_among(second, list.iter())?.into(),
                _ if !self.mode.ignores_case() => {
                    self.text(first)?.contains(&*self.text(second)?).into()
                }
                _ => self
                    .text(first)?
                    .to_lowercase()
                    .contains(&self.text(second)?.to_lowercase())
                    .into(),
            },
            Concat => values
                .iter()
                .map(|value| self.text(value))
                .collect::<Outcome<Vec<_>>>()?
                .concat()
                .into(),
            Coalesce => values.iter().find(|value| !value.is_null()).cloned().unwrap_or_default(),
            OneOf => self.is_among(first, values.iter().skip(1))?.into(),
            Lowercase => self.text(first)?.to_lowercase().into(),
            Now | Uuid => {
                self.was_volatile = true;
                if function == Now { self.draws.now() } else { self.draws.uuid() }.into()
            }
            Trim => self.text(first)?.trim_matches(is_whitespace).into(),
            SubstringBefore | SubstringAfter => {
                let (text, separator) = (self.text(first)?, self.text(second)?);
                let halves = text.split_once(&*separator).filter(|_| !separator.is_empty());
                let (before, after) = halves.unwrap_or((&text, ""));
                if function == SubstringBefore { before } else { after }.into()
            }
            _ if function.origin() == Origin::Addition => self.call_library(function, &values)?,
            // That is `to-string`, since lowering leaves no call of an unknown function.
            _ => self.text(first)?.into(),
        })
    }

    fn call_library(&mut self, function: Function, arguments: &[Value]) -> Outcome {
        self.spend(library::cost(function, arguments))?;
        match library::call(function, arguments) {
            Ok(value) => self.built(value),
            Err(_) if self.mode.is_of_rows() => Ok(Value::Null),
            Err(library::ArgumentError(why)) => {
                let message = format!("`{}` {why}", function.as_str());
                Err(Diagnostic::error("EXPRESSION_EVALUATION_FAILED", message).into())
            }
        }
    }

    fn is_among<'v>(
        &mut self,
        sought: &Value,
        members: impl Iterator<Item = &'v Value>,
    ) -> Outcome<bool> {
        for member in members {
            if self.equals(sought, member)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn sum(&mut self, members: &Value) -> Outcome<f64> {
        let members = list_for("sum", members)?;
        self.spend(members.len() as u64)?;
        members.iter().try_fold(0.0, |total, member| match member {
            Value::Number(number) if number.is_finite() => Ok(total + number),
            _ => {
                let message =
                    format!("`sum` adds finite numbers, but a member is {}", member.description());
                Err(Diagnostic::error("EXPRESSION_EVALUATION_FAILED", message)
                    .with("member", detail(member))
                    .into())
            }
        })
    }
}
