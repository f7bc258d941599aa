#!/usr/bin/env bash
# Runs the tests that `cargo test` leaves out: a really full disk, failed syncs, a store that
# belongs to somebody else, the smoke script, and a connection that idles for 95 s. Needs Linux,
# root, strace and busybox.
set -euo pipefail
cd "$(dirname "$0")/.."

# In a mount namespace of its own, so that no tmpfs outlives the run.
unshare --mount cargo test --locked --test service -- --ignored "$@"
