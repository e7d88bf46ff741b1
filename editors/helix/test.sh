#!/usr/bin/env bash
# Drives Helix in tmux with this folder as its configuration, against the `axiom` on the PATH.
set -euo pipefail

scratch=$(mktemp -d)
terminal() { tmux -S "$scratch/tmux" -f /dev/null "$@"; }
trap 'terminal kill-server || true; rm -rf "$scratch"' EXIT

# Waits until the screen shows the pattern.
await() {
  for _ in {1..300}; do
    if grep -qE "$1" <<<"$(terminal capture-pane -p)"; then return; fi
    sleep 0.1
  done
  terminal capture-pane -p
  echo "helix: gave up waiting for $1" >&2
  exit 1
}

export XDG_CONFIG_HOME=$scratch/config XDG_CACHE_HOME=$scratch/cache
mkdir "$XDG_CONFIG_HOME"
cp -r "$(dirname "$0")" "$XDG_CONFIG_HOME/helix"
cd "$scratch"
axiom init . >/dev/null
sed 's/"actionId": "action_add_task"$/"actionId": "action_add_tsak"/' app.axiom.json >slip.axiom.json
cp app.axiom.json plain.json

terminal new-session -d -x 160 -y 40 "$(command -v hx)" slip.axiom.json
await 'slip.axiom.json .*● 1'
terminal send-keys ']d'
await 'action_add_task'
terminal send-keys Space a
await 'action_add_task'
terminal send-keys Enter
await 'slip.axiom.json *\[\+\]'
terminal send-keys :write Enter
await written
cmp slip.axiom.json app.axiom.json

echo '{"nodes": {}}' >lone.axiom-nodes.json
terminal send-keys ':open lone.axiom-nodes.json' Enter
await 'lone.axiom-nodes.json .*● 1'

terminal send-keys ':open plain.json' Enter
await 'NOR +plain.json'
terminal send-keys ':set-language' Enter
await '^json *$'
echo "helix: 1 passed, 0 failed"
