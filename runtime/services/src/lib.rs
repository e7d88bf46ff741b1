//! Real servers on loopback, each in a folder of its own, for tests and benchmarks. `.ci/services` installs them.
