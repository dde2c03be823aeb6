// Package regexpsize measures a client's regular expression. Matching takes time
// in proportion to its instructions, and a few bytes, such as x{1000}, compile to many.
package regexpsize

import "regexp/syntax"

// Instructions returns the size of the program that package regexp compiles pattern to.
func Instructions(pattern string) (int, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, err
	}
	return len(program.Inst), nil
}
