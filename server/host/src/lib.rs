//! Serves an authority over HTTP, as a deployment says.
