//! The forms of the paths, origins and SQL names in policies.

/// The paths that a server answers by itself. So it does every path below one of them.
const OWN_ROUTES: [&str; 4] = ["axiom", "healthz", "readyz", "index.html"];

/// The path of an outbound call. The text of an error completes a sentence that starts with "this
/// path".
pub(super) fn remote_path(path: &str) -> Result<(), String> {
    segments(path, "-._~%!$&'()*+,;=:@").map(drop)
}

/// A path that the server will answer.
pub(super) fn route_path(path: &str) -> Result<(), String> {
    let first = segments(path, "-._~")?.next().unwrap_or_default();
    if first.is_empty() || OWN_ROUTES.contains(&first) {
        return Err(format!("belongs to the server, which answers `/{first}` itself"));
    }
    Ok(())
}

fn segments<'a>(path: &'a str, punctuation: &str) -> Result<impl Iterator<Item = &'a str>, String> {
    let segments = path.strip_prefix('/').ok_or("does not start with `/`")?.split('/');
    if let Some(odd) = path
        .chars()
        .find(|it| !it.is_ascii_alphanumeric() && *it != '/' && !punctuation.contains(*it))
    {
        return Err(format!("cannot hold {odd:?}"));
    }
    let is_escape = |rest: &str| {
        rest.get(..2).is_some_and(|code| code.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    if !path.split('%').skip(1).all(is_escape) {
        return Err("has a `%` without two hexadecimal digits".into());
    }
    let is_dots =
        |segment: &str| matches!(&*segment.to_ascii_lowercase().replace("%2e", "."), "." | "..");
    if path.contains("//") || segments.clone().any(is_dots) {
        return Err("has a segment that is empty, `.` or `..`".into());
    }
    Ok(segments)
}

/// Whether a browser could send exactly this as its `Origin`.
pub(super) fn is_origin(origin: &str) -> bool {
    let Some((scheme, authority)) = origin.split_once("://") else { return false };
    let port = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    let host = port.map_or(authority, |(host, _)| host);
    let is_made_of = |text: &str, punctuation: &str| {
        !text.is_empty()
            && text
                .chars()
                .all(|it| matches!(it, 'a'..='z' | '0'..='9') || punctuation.contains(it))
    };
    let is_port = |port: &str| {
        port.parse::<u16>().is_ok_and(|number| number.to_string() == port)
            && !matches!((scheme, port), ("http", "80") | ("https", "443"))
    };
    let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    is_made_of(scheme, "+-.")
        && address.map_or(is_made_of(host, "-._"), |address| {
            address.parse::<std::net::Ipv6Addr>().is_ok()
        })
        && port.is_none_or(|(_, port)| is_port(port))
}

/// PostgreSQL would cut a longer name short.
pub(super) fn is_sql_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && !name.starts_with(|it: char| it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}
