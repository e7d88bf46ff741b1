//! Reads the two forms in which libpq takes its options: a URL, and a list like `host=db user=app`.
//!
//! The driver's own parser refuses options that it does not know, and cannot give one host of a
//! list.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::SetupError;

const SCHEMES: [&str; 3] = ["postgres://", "postgresql://", "jdbc:postgresql://"];

/// The options by name. Of two with one name the later counts, and an empty value is no value.
#[derive(Default)]
pub(super) struct Options(BTreeMap<String, Vec<u8>>);

fn malformed() -> SetupError {
    SetupError("it is not a URL like postgres://USER:PASSWORD@HOST:5432/DATABASE".into())
}

pub(super) fn invalid(name: &str, wanted: &str) -> SetupError {
    SetupError(format!("the option `{name}` must be {wanted}"))
}

impl Options {
    pub(super) fn parse(text: &str) -> Result<Self, SetupError> {
        let text = text.trim();
        match SCHEMES.iter().find_map(|scheme| text.strip_prefix(scheme)) {
            Some(rest) => Self::from_url(rest),
            None => Self::from_list(text),
        }
    }

    fn from_url(url: &str) -> Result<Self, SetupError> {
        let mut options = Self::default();
        let (credentials, rest) = split_credentials(url);
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (mut hosts, mut ports) = (Vec::new(), Vec::new());
        for server in servers.split(',') {
            let (host, port) = split_port(server).ok_or_else(malformed)?;
            hosts.push(host);
            ports.push(port);
        }
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("dbname", database),
            ("host", &hosts),
            ("port", &ports),
        ] {
            options.set(name, percent_decode_str(value).collect())?;
        }
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').ok_or_else(malformed)?;
            options.set(
                &percent_decode_str(name).decode_utf8_lossy(),
                percent_decode_str(value).collect(),
            )?;
        }
        Ok(options)
    }

    fn from_list(mut list: &str) -> Result<Self, SetupError> {
        let mut options = Self::default();
        while !list.is_empty() {
            let (name, rest) = list.split_once('=').ok_or_else(malformed)?;
            let (value, rest) = split_value(rest.trim_start()).ok_or_else(malformed)?;
            options.set(name.trim_end(), value.into_bytes())?;
            list = rest.trim_start();
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: Vec<u8>) -> Result<(), SetupError> {
        // An error may quote a name, so a stray piece of a password must not pass for one.
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphabetic() || it == '_') {
            return Err(malformed());
        }
        if value.is_empty() {
            self.0.remove(name);
        } else {
            self.0.insert(name.to_owned(), value);
        }
        Ok(())
    }

    pub(super) fn take_bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.remove(name)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.take_bytes(name).map(|value| String::from_utf8_lossy(&value).into_owned())
    }

    /// The parts of a value between its commas.
    pub(super) fn take_list(&mut self, name: &str) -> Vec<String> {
        self.take(name).map_or_else(Vec::new, |list| list.split(',').map(str::to_owned).collect())
    }

    /// The meaning of a value that must be one of a few words.
    pub(super) fn take_word<T: Copy>(
        &mut self,
        name: &str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, SetupError> {
        let Some(value) = self.take(name) else { return Ok(None) };
        if let Some((_, meaning)) = words.iter().find(|(word, _)| *word == value) {
            return Ok(Some(*meaning));
        }
        let words: Vec<_> = words.iter().map(|(word, _)| format!("`{word}`")).collect();
        Err(invalid(name, &words.join(" or ")))
    }

    /// The names that nothing has taken.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// Splits at the `@` before the host. Hosted databases hand out user names with an `@` of their
/// own, and passwords with an unescaped `/` or `?`.
fn split_credentials(url: &str) -> (&str, &str) {
    let Some(first) = url.find('@') else { return ("", url) };
    let query = url[..first].split_once('/').and_then(|(_, path)| path.split_once('?'));
    if query.is_some_and(|(_, query)| query.contains('=')) {
        return ("", url);
    }
    let end_of_hosts = url[first..].find(['/', '?']).map_or(url.len(), |length| first + length);
    let last = url[..end_of_hosts].rfind('@').unwrap_or(first);
    (&url[..last], &url[last + 1..])
}

/// An IPv6 address is in brackets.
fn split_port(server: &str) -> Option<(&str, &str)> {
    let Some(rest) = server.strip_prefix('[') else {
        return Some(server.split_once(':').unwrap_or((server, "")));
    };
    match rest.split_once(']')? {
        (host, "") => Some((host, "")),
        (host, port) => Some((host, port.strip_prefix(':')?)),
    }
}

/// Splits off a value that ends at a space or is in single quotes. A backslash escapes the next
/// character.
fn split_value(text: &str) -> Option<(String, &str)> {
    let is_quoted = text.starts_with('\'');
    let (mut value, mut characters) = (String::new(), text[usize::from(is_quoted)..].chars());
    loop {
        match characters.next() {
            None if is_quoted => return None,
            None => break,
            Some('\'') if is_quoted => break,
            Some(space) if space.is_whitespace() && !is_quoted => break,
            Some('\\') => value.push(characters.next()?),
            Some(other) => value.push(other),
        }
    }
    Some((value, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let Options(options) = Options::parse(text).unwrap();
        let pairs = options
            .iter()
            .map(|(name, value)| format!("{name}={}", String::from_utf8_lossy(value)));
        pairs.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_form_gives_its_options() {
        for (text, options) in [
            ("postgres://u:p%40@h:1/d\n", "dbname=d host=h password=p@ port=1 user=u"),
            ("postgresql://u:a/b?c@h", "host=h password=a/b?c user=u"),
            (
                "postgres://u@server:p@ss@h/d?options=a@b",
                "dbname=d host=h options=a@b password=p@ss user=u@server",
            ),
            ("postgres://h/d?user=u@server&", "dbname=d host=h user=u@server"),
            ("postgres://[::1]:1,h,[::2]/", "host=::1,h,::2 port=1,,"),
            ("postgres://u@h/d?host=/run/a:b&dbname=", "host=/run/a:b user=u"),
            ("jdbc:postgresql://h/d?user=u&ssl=true", "dbname=d host=h ssl=true user=u"),
            (r"host = h password='a \'b' user=c\ d dbname=''", "host=h password=a 'b user=c d"),
        ] {
            assert_eq!(read(text), options, "{text}");
        }
    }

    #[test]
    fn other_text_is_refused_and_not_quoted() {
        for text in [
            "mysql://u:secret@h/d?a=b",
            "postgres://[::1/d",
            "postgres://h?secret",
            "password='secret",
            "é",
        ] {
            assert_eq!(Options::parse(text).err().unwrap().0, malformed().0, "{text}");
        }
    }
}
