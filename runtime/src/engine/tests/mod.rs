mod access;
mod actions;
mod agreement;
mod cost;
mod limits;
mod naive;
mod random;
mod support;
