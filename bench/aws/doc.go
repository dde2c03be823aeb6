// Package aws measures the deployed stack without an account: what a million
// events cost, how fast one organization can publish, and how each Lambda starts.
// `make bench-aws` runs it, and docs/cost-model.md has the results.
//
// Cost and ceiling run on a virtual clock, so the machine's load changes
// neither. They are tests because testing/synctest takes no benchmark.
package aws
