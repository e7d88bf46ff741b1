# Runs before the commands of each page of the manual.
set -euo pipefail
exec 2>&1 </dev/null
trap '(($? == 0)) || tail server.log 2>/dev/null || true; jobs -p | xargs -r kill 2>/dev/null || true' EXIT

# Starts a server on free ports, in place of the last one.
serve_in_background() {
  if [[ -n ${served-} ]]; then kill "$served" && wait "$served"; fi
  rm -f "$HOME/announced" && mkfifo "$HOME/announced"
  axiom serve "${@/127.0.0.1:9090/127.0.0.1:0}" --listen 127.0.0.1:0 >"$HOME/announced" &
  served=$!
  exec 8<"$HOME/announced"
  read -r _ _ public_url <&8
  if [[ $* == *--admin* ]]; then read -r _ _ admin_url <&8; fi
}

# Sends the manual's two ports to that server. A stream has no end, so its first frame is enough.
curl() {
  local argument arguments=(--silent --show-error --fail-with-body)
  for argument; do
    case $argument in
      http://127.0.0.1:8080/*) arguments+=("$public_url/${argument#*:8080/}") ;;
      http://127.0.0.1:9090/*) arguments+=("$admin_url/${argument#*:9090/}") ;;
      *) arguments+=("$argument") ;;
    esac
  done
  if [[ $1 == -N ]]; then
    grep -m 1 '"kind"' < <(command curl "${arguments[@]}" 2>/dev/null)
  else
    command curl "${arguments[@]}"
  fi
}

# The rest stand in for programs that build this repository, or change the reader's machine. Each checks what the
# command names. `.ci/run` runs the builds and the editors themselves.
cargo() {
  case $1 in
    run) while [[ $1 != -- ]]; do shift; done && axiom "${@:2}" ;;
    install) [[ $* =~ --path\ ([^ ]+) ]] && grep -q '^name = "axiom"' "$REPOSITORY/${BASH_REMATCH[1]}/Cargo.toml" ;;
    bench) [[ ! $* =~ --bench\ ([^ ]+) ]] || test -d "$REPOSITORY/server/benches/${BASH_REMATCH[1]}" ;;
    xtask) grep -q "^    ${2^}" "$REPOSITORY/xtask/src/main.rs" ;;
    test)
      [[ $* =~ --test\ ([a-z]+)\ ?([a-z_]+::)*([a-z_]*) ]] || return 0
      grep -rqsE "(fn|mod) ${BASH_REMATCH[3]}" "$REPOSITORY"/{*,*/*}/tests/"${BASH_REMATCH[1]}"
      ;;
    *) echo "nothing checks: cargo $*" && false ;;
  esac
}
for script in "$REPOSITORY"/.ci/*; do
  if [[ -x $script ]]; then eval "${script#"$REPOSITORY"/}() { true; }"; fi
done
.ci/services() { "$@"; }
npm() { if [[ $1 == ci ]]; then test -f package-lock.json; else jq -e ".scripts[\"$2\"]" package.json; fi; }
code() { grep -q "$(basename "$2")" "$(dirname "$2")/package.json"; }
hx() { grep -q "name = \"$2\"" ~/.config/helix/languages.toml; }

# An agent's host starts the command after `--`, and greets it.
claude() {
  while [[ $1 != -- ]]; do shift; done
  jq -cn '{jsonrpc: "2.0", id: 1, method: "initialize",
    params: {protocolVersion: "2025-06-18", capabilities: {}, clientInfo: {name: "test", version: "1"}}}' |
    "${@:2}" | grep serverInfo
}
codex() { claude "$@"; }
