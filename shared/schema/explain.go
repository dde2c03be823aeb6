package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/eventail-dev/eventail/shared/problem"
)

type failure = jsonschema.ValidationError

// explain words one of a validation's failures as "path: cause". It is the same one each time.
func explain(name string, err error) error {
	all, ok := errors.AsType[*failure](err)
	if !ok {
		return err
	}
	first := slices.MinFunc(causes(all), func(a, b *failure) int {
		return cmp.Or(slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, inNumericOrder), cmp.Compare(a.SchemaURL, b.SchemaURL))
	})
	path := slices.Clip(first.InstanceLocation)
	switch k := first.ErrorKind.(type) {
	case *kind.Required:
		return fmt.Errorf("%s: is required", spell(name, append(path, k.Missing[0])))
	case *kind.DependentRequired:
		return fmt.Errorf("%s: is required with %s", spell(name, append(path, k.Missing[0])), problem.Quote(k.Prop))
	case *kind.Dependency:
		return fmt.Errorf("%s: is required with %s", spell(name, append(path, k.Missing[0])), problem.Quote(k.Prop))
	case *kind.PropertyNames:
		return fmt.Errorf("%s: is not an allowed name%s", spell(name, append(path, k.Property)), why(first))
	case *kind.AdditionalProperties:
		return fmt.Errorf("%s: is not allowed", spell(name, append(path, slices.Min(k.Properties))))
	}
	return fmt.Errorf("%s: %s", spell(name, path), shorten(describe(first.ErrorKind)))
}

// why gives the cause that a failure holds, if it holds one.
func why(f *failure) string {
	if len(f.Causes) == 0 {
		return ""
	}
	return ": " + shorten(describe(causes(f.Causes[0])[0].ErrorKind))
}

func inNumericOrder(a, b string) int {
	if index.MatchString(a) && index.MatchString(b) {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

// causes returns the failures that say what is wrong, without those that only hold others.
func causes(f *failure) (found []*failure) {
	switch f.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range f.Causes {
			found = append(found, causes(cause)...)
		}
	case *kind.AnyOf, *kind.OneOf:
		found = meantBranch(f)
	}
	if len(found) == 0 {
		return []*failure{f}
	}
	return found
}

// meantBranch returns the causes in the one branch, if there is one, that has the value's type and its tag.
func meantBranch(f *failure) (meant []*failure) {
	isOfAnotherKind := func(cause *failure) bool {
		depth := len(cause.InstanceLocation) - len(f.InstanceLocation)
		switch cause.ErrorKind.(type) {
		case *kind.Type:
			return depth == 0
		case *kind.Const:
			return depth <= 1
		}
		return false
	}
	for _, branch := range f.Causes {
		if found := causes(branch); !slices.ContainsFunc(found, isOfAnotherKind) {
			if meant != nil {
				return nil
			}
			meant = found
		}
	}
	return meant
}

// describe has words of its own where the library's would round a number, repeat a value of any length, or only name a keyword.
func describe(failed jsonschema.ErrorKind) string {
	switch k := failed.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("its length must be at least %d, not %d", k.Want, k.Got)
	case *kind.MaxLength:
		return fmt.Sprintf("its length must be at most %d, not %d", k.Want, k.Got)
	case *kind.MinItems:
		return fmt.Sprintf("its number of items must be at least %d, not %d", k.Want, k.Got)
	case *kind.MaxItems:
		return fmt.Sprintf("its number of items must be at most %d, not %d", k.Want, k.Got)
	case *kind.MinProperties:
		return fmt.Sprintf("its number of properties must be at least %d, not %d", k.Want, k.Got)
	case *kind.MaxProperties:
		return fmt.Sprintf("its number of properties must be at most %d, not %d", k.Want, k.Got)
	case *kind.Pattern:
		return "must match the pattern " + problem.Quote(k.Want)
	case *kind.Format:
		return fmt.Sprintf("is not a valid %s: %v", k.Want, k.Err)
	case *kind.FalseSchema:
		return "is not allowed"
	case *kind.AnyOf:
		return "fits none of the alternatives in anyOf"
	case *kind.OneOf:
		if len(k.Subschemas) == 0 {
			return "fits none of the alternatives in oneOf"
		}
		return "fits more than one of the alternatives in oneOf"
	case *kind.Not:
		return `fits what the schema rules out with "not"`
	}
	return failed.LocalizedString(message.NewPrinter(language.English))
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

var (
	index     = regexp.MustCompile(`^(0|[1-9]\d{0,8})$`)
	plainName = regexp.MustCompile(`^[\pL_$][\pL\d_$-]*$`)
)

// spell writes a path as a program would: data.lines[2]["unit price"].
func spell(name string, path []string) string {
	for _, step := range path {
		switch {
		case index.MatchString(step):
			name += "[" + step + "]"
		case utf8.RuneCountInString(step) <= 80 && plainName.MatchString(step):
			name += "." + step
		default:
			name += "[" + problem.Quote(step) + "]"
		}
	}
	return shorten(name)
}

func shorten(text string) string {
	const most = 300
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}
