#!/usr/bin/env bash
# Fuzzes each check in src/testing/properties.rs for some seconds (default 60). Needs
# `cargo install cargo-fuzz`. The harness, its corpus and any crash go in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-60}
dir=target/fuzz
properties=(log encoding cursor request passages)

mkdir -p "$dir/src/bin"
cp Cargo.lock "$dir"
cat >"$dir/Cargo.toml" <<'END'
[package]
name = "fuzz"
edition = "2024"
metadata.cargo-fuzz = true

[dependencies]
crab-mangrove-network.path = "../.."
libfuzzer-sys = "0.4"

[workspace]
END
for property in "${properties[@]}"; do
  mkdir -p "$dir/corpus/$property"
  printf '\n[[bin]]\nname = "%s"\n' "$property" >>"$dir/Cargo.toml"
  cat >"$dir/src/bin/$property.rs" <<END
#![no_main]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| crab_mangrove_network::properties::$property(bytes));
END
done

# The fixture's log, under the short ids that the check reads as.
sed -E 's/e58b2c14[-0-9a-f]*01:/a:/g; s/e58b2c14[-0-9a-f]*:/b:/g; s/a3d94e70[-0-9a-f]*/s/g; s/soil-ph/c/g
  s/,"signature":[^}]*}//; s/(act|obj):(..)[0-9a-f]*/\1:\2/g' tests/fixtures/go-store/log/*/*.jsonl >"$dir/corpus/log/go"
printf '2026-01-01T00:00:00.5+01:00 mangrove:act:0f.' >"$dir/corpus/cursor/one"
printf '%s' '{"tuple":{"tenantId":"t","subsAccId":"s","role":"r","userAccId":"a"},"as":"person",
  "object":{"type":"MemoryNote","cell":"c","size":1},"to":["x"],"limit":1,"undo":true}' >"$dir/corpus/request/one"
printf '{"schema":1,"id":"a","op":"worker_start","worker":"gc"}\n' >"$dir/corpus/request/control"
printf '# Soil\n\nid,ph\n' >"$dir/corpus/passages/table"
seq -f 'MG-%g,5.8' 200 >>"$dir/corpus/passages/table"
printf '%s' '{"entities":[{"name":"a","entityType":"b","observations":[{"content":"c.","timestamp":1767268800000,
  "confidence":0.5}]}],"relations":[{"from":"a","to":"d","relationType":"e"}]}' >"$dir/corpus/passages/graph"

# No sanitizer: the crate has no unsafe code, and this works on stable Rust.
for property in "${properties[@]}"; do
  cargo fuzz run --fuzz-dir "$dir" --sanitizer none "$property" -- -max_total_time="$seconds" -max_len=8192
done
