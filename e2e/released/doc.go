// Package released holds today's code to the last release, which testdata/release keeps.
//
// The checks are behind the build tag "released", and docs/compatibility.md lists them. Without the tag, only the
// comparisons of two OpenAPI documents and of two stacks are built and tested.
package released
