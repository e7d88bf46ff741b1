//! The credentials that a request brings, which must all be the same.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;

use super::answer::HttpError;
use super::head::header_text;

#[derive(Clone, Default)]
pub(super) struct Credentials {
    token: Option<String>,
    /// An `Authorization` header of another scheme, such as the `Basic` that a proxy has checked
    /// and passes on.
    foreign: Option<String>,
}

impl Credentials {
    /// Reads the `Authorization` headers.
    pub(super) fn read(headers: &HeaderMap) -> Result<Self, HttpError> {
        let mut credentials = Self::default();
        for value in headers.get_all(AUTHORIZATION).iter().map(header_text) {
            match value.split_once([' ', '\t']) {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                    credentials = credentials.with(Some(token.trim_ascii().to_owned()))?;
                }
                Some(_) => credentials.foreign = Some(value),
                // One word is put to the authenticator as it is, which refuses a `Bearer` that
                // lacks its token.
                None => credentials = credentials.with(Some(value))?,
            }
        }
        Ok(credentials)
    }

    /// Adds the credentials of a body or of cookies. An empty one counts as absent.
    pub(super) fn with(
        mut self,
        others: impl IntoIterator<Item = String>,
    ) -> Result<Self, HttpError> {
        for other in others.into_iter().filter(|other| !other.is_empty()) {
            if self.token.as_ref().is_some_and(|token| *token != other) {
                return Err(HttpError::malformed(
                    "The request has two credentials that differ, among its Authorization \
                     headers, its cookies and its `credential`. Send one.",
                ));
            }
            self.token = Some(other);
        }
        Ok(self)
    }

    pub(super) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// The credential to authenticate. A header of another scheme is ignored beside a token. Alone
    /// it is authenticated, and so refused, since its sender does not mean to be anonymous.
    pub(super) fn into_credential(self) -> Option<String> {
        self.token.or(self.foreign)
    }
}
