"""Many runs in one computation. docs/engines.md describes the parts."""
