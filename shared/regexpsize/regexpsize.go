// Package regexpsize measures a client's regular expression. Matching takes time
// in proportion to its instructions, and a few bytes, such as x{1000}, compile to many.
package regexpsize

import "regexp/syntax"

// Instructions returns the size of the program that package regexp compiles pattern to.
func Instructions(pattern string) (int, error) {
	size, err := Of(pattern)
	return size.Instructions, err
}

// A Size is that of a compiled pattern.
type Size struct {
	Instructions int
	// Bytes is about the most memory that it takes.
	Bytes int
}

// Of compiles a pattern as package regexp does, and measures it.
func Of(pattern string) (Size, error) {
	const instructionBytes, runeBytes = 64, 8
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return Size{}, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return Size{}, err
	}
	size := Size{Instructions: len(program.Inst)}
	for _, instruction := range program.Inst {
		size.Bytes += instructionBytes + runeBytes*len(instruction.Rune)
	}
	return size, nil
}
