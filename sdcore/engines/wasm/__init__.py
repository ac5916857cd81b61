"""The native engine's one-lane code as WebAssembly, for JavaScript to run."""
