//! Whatever only tests use. The tests of the real binary are under `tests/`.

#[cfg(test)]
mod imports;
#[cfg(test)]
pub mod kit;
pub mod properties;
#[cfg(test)]
mod simulation;
