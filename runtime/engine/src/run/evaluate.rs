//! Expressions, and access rules with their third truth value.

use axiom_schema::graph::BinaryOperator;
use smallvec::SmallVec;

use super::{Mode, Run};
use crate::error::{EvaluationError, Outcome};
use crate::program::{Arguments, Code};
use crate::store::Source;
use crate::{Record, Value};

/// Makes an unknown value `None`.
pub(super) fn if_known<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    if let Err(EvaluationError::Unknown) = outcome { Ok(None) } else { outcome.map(Some) }
}

impl<'a> Run<'a> {
    pub(crate) fn evaluate(&mut self, code: &Code) -> Outcome {
        self.nested(1, |run| match code {
            Code::Constant(value) => Ok(value.clone()),
            Code::Local(slot) => run.local(*slot).cloned(),
            Code::Stored(state) => {
                run.depend_on(Source::State(*state as u32));
                Ok(run.store.states[*state].rows.value())
            }
            Code::Derived(state) => run.derived(*state),
            Code::Principal => run.principal().map(|principal| run.claim(principal)),
            Code::Field(source, field) => match &**source {
                // The local is borrowed, because cloning it for each member would slow a search.
                Code::Local(slot) => run.field(run.local(*slot)?, source, field),
                Code::Principal => {
                    let claim = run.principal().and_then(|it| run.field(it, source, field))?;
                    Ok(run.claim(&claim))
                }
                _ => run.evaluate(source).and_then(|record| run.field(&record, source, field)),
            },
            Code::Object(entries) => run.record(entries).and_then(|record| run.built(record)),
            Code::Not(operand) => Ok((!run.is_true(operand)?).into()),
            Code::Negate(operand) if run.mode.is_of_rows() => Ok(match run.evaluate(operand)? {
                Value::Number(number) => (-number).into(),
                _ => Value::Null,
            }),
            Code::Negate(operand) => Ok((-run.number(operand)?).into()),
            Code::Binary(operator, sides) => run.binary(*operator, &sides[0], &sides[1]),
            Code::Conditional(parts) => {
                let branch = if run.is_true(&parts[0])? { 1 } else { 2 };
                run.evaluate(&parts[branch])
            }
            Code::Call(function, arguments) => run.call(*function, arguments),
            Code::Contains(via, arguments) => run.contains(*via, arguments),
            Code::InUtc(value, declared) => {
                let value = run.evaluate(value)?;
                run.spend(value.weight())?;
                Ok(run.program.in_utc(value, declared))
            }
            Code::Each(each) => run.each(each),
            Code::Flatten(source) => run.flatten(source),
            Code::Use(definition, arguments) => run.use_definition(*definition, arguments),
            Code::Tally(tally, total) => run.tally(*tally, total),
            Code::Error(operands, diagnostic) => {
                for operand in operands {
                    if_known(run.evaluate(operand))?;
                }
                Err((**diagnostic).clone().into())
            }
        })
    }

    /// Whether a condition holds; `None` if that is unknown.
    pub(super) fn verdict(&mut self, condition: &Code) -> Outcome<Option<bool>> {
        if_known(self.is_true(condition))
    }

    fn is_true(&mut self, condition: &Code) -> Outcome<bool> {
        // Most conditions that are asked of many rows are of this form, which needs no clone.
        if let Code::Binary(BinaryOperator::Eq, sides) = condition
            && let (Some(left), Some(right)) = (self.peek(&sides[0]), self.peek(&sides[1]))
        {
            let (steps, is_equal) = (3 + left.weight().min(right.weight()), left.equals(right));
            return self.spend(steps).map(|()| is_equal);
        }
        self.evaluate(condition).map(|value| self.mode.is_true(&value))
    }

    pub(crate) fn record(&mut self, entries: &Arguments) -> Outcome<Record> {
        entries.iter().map(|(key, code)| Ok((key.clone(), self.evaluate(code)?))).collect()
    }

    pub(super) fn number(&mut self, code: &Code) -> Outcome<f64> {
        let value = self.evaluate(code)?;
        self.spend(value.weight())?;
        Ok(value.number())
    }

    /// The value of a constant, a local or one of its fields, unless that is null or unknown. Those
    /// two mean different things in different modes.
    #[inline]
    fn peek<'v>(&'v self, code: &'v Code) -> Option<&'v Value> {
        let value = match code {
            Code::Constant(value) => value,
            Code::Local(slot) => self.local(*slot).ok()?,
            Code::Field(source, key) => match **source {
                Code::Local(slot) => self.local(slot).ok()?.get(key)?,
                // Elsewhere, reading the principal must be noted, so that nothing caches the
                // result.
                Code::Principal if self.mode.is_of_rows() => self.principal.get(key)?,
                _ => return None,
            },
            _ => return None,
        };
        (!value.is_null()).then_some(value)
    }

    fn local(&self, slot: usize) -> Outcome<&Value> {
        self.stack[self.frame + slot].as_ref().ok_or(EvaluationError::Unknown)
    }

    fn principal(&mut self) -> Outcome<&'a Value> {
        self.was_volatile = true;
        let is_unknown = self.mode.has_unknown_claims() && self.principal.as_record().is_none();
        if is_unknown { Err(EvaluationError::Unknown) } else { Ok(self.principal) }
    }

    /// A rule tells the caller's own records from all others by their addresses. So what may come
    /// to be stored is a copy, or a rule would later take a row's empty fields for missing claims.
    fn claim(&self, part_of_principal: &Value) -> Value {
        if self.mode.has_unknown_claims() {
            part_of_principal.clone()
        } else {
            copy_of(part_of_principal)
        }
    }

    /// `record` is the value of the code `source`.
    fn field(&self, record: &Value, source: &Code, field: &str) -> Outcome {
        let value = record.field(field);
        let is_claim = || match self.mode {
            Mode::AuthorizationPolicy => is_chain_of_fields(source),
            Mode::AccessRule | Mode::ReadPolicy => {
                record.as_record().is_some_and(|record| holds(self.principal, record))
            }
            Mode::Ordinary | Mode::Query => false,
        };
        if value.is_null() && is_claim() {
            Err(EvaluationError::Unknown)
        } else {
            Ok(value.clone())
        }
    }

    fn use_definition(&mut self, definition: usize, arguments: &[Code]) -> Outcome {
        let arguments: SmallVec<[_; 4]> = arguments
            .iter()
            .map(|argument| if_known(self.evaluate(argument)))
            .collect::<Outcome<_>>()?;
        let body = &self.program.definitions[definition];
        self.in_frame(arguments, |run| run.evaluate(body))
    }

    fn binary(&mut self, operator: BinaryOperator, left: &Code, right: &Code) -> Outcome {
        use BinaryOperator::*;
        Ok(match operator {
            And | Or => {
                let deciding = operator == Or;
                let left = self.verdict(left)?;
                let right = if left == Some(deciding) { left } else { self.verdict(right)? };
                if right == Some(deciding) {
                    deciding
                } else {
                    left.and(right).ok_or(EvaluationError::Unknown)?
                }
                .into()
            }
            Eq | Neq => {
                let (left, right) = self.operands(left, right)?;
                let is_void = self.mode.is_of_rows() && (left.is_null() || right.is_null());
                (!is_void && self.equals(&left, &right)? == (operator == Eq)).into()
            }
            Gt | Gte | Lt | Lte => {
                let (left, right) = self.operands(left, right)?;
                self.spend(left.weight() + right.weight())?;
                let is_of_rows = self.mode.is_of_rows();
                let is_ordered = |value: &Value| match value {
                    Value::Null => !is_of_rows,
                    Value::Number(number) => is_of_rows || number.is_finite(),
                    _ => true,
                };
                let order = if is_of_rows {
                    left.total_order(&right)
                } else {
                    left.compare(&right, self.program.keys)
                };
                let holds = match operator {
                    Gt => order.is_gt(),
                    Gte => order.is_ge(),
                    Lt => order.is_lt(),
                    _ => order.is_le(),
                };
                (holds && is_ordered(&left) && is_ordered(&right)).into()
            }
            _ => {
                let (left, right) = self.operands(left, right)?;
                self.spend(left.weight() + right.weight())?;
                match (operator, left.number(), right.number()) {
                    (Add, left, right) => (left + right).into(),
                    (Subtract, left, right) => (left - right).into(),
                    (Multiply, left, right) => (left * right).into(),
                    (_, _, 0.0) => Value::Null,
                    (_, left, right) => (left / right).into(),
                }
            }
        })
    }

    #[inline]
    fn operands(&mut self, left: &Code, right: &Code) -> Outcome<(Value, Value)> {
        let left = self.evaluate(left);
        // To an authorization policy an error on either side counts for more than an unknown.
        if matches!(left, Err(EvaluationError::Unknown)) && self.mode == Mode::AuthorizationPolicy {
            self.evaluate(right)?;
        }
        Ok((left?, self.evaluate(right)?))
    }
}

/// Whether `record` is the principal's own, or one within it.
fn holds(principal: &Value, record: &Record) -> bool {
    match principal {
        Value::Record(own) => {
            own.shares(record) || own.iter().any(|(_, member)| holds(member, record))
        }
        Value::List(members) => members.iter().any(|member| holds(member, record)),
        _ => false,
    }
}

fn copy_of(value: &Value) -> Value {
    match value {
        Value::Record(record) => Value::Record(
            record.iter().map(|(key, member)| (key.clone(), copy_of(member))).collect(),
        ),
        Value::List(list) if value.size().depth > 1 => {
            Value::List(list.iter().map(copy_of).collect())
        }
        _ => value.clone(),
    }
}

/// Whether the code leads by fields alone from the principal or from a local, which in an
/// authorization policy is the operation or the resource.
fn is_chain_of_fields(code: &Code) -> bool {
    match code {
        Code::Field(source, _) => is_chain_of_fields(source),
        _ => matches!(code, Code::Principal | Code::Local(_)),
    }
}
