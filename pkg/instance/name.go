package instance

import (
	"slices"
	"strings"
)

// Normalize returns the form in which names are compared: lower case, without
// a trailing dot. Only ASCII is folded, so that the Kelvin sign is never a "k".
func Normalize(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSuffix(name, "."))
}

// Names normalises names, and drops the empty and the repeated ones.
func Names(names ...string) []string {
	var kept []string
	for _, name := range names {
		if name = Normalize(name); name != "" && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// ValidName reports whether a normalised name is one that a Node could have.
func ValidName(name string) bool {
	if len(name) > 253 {
		return false
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || label[0] == '-' || label[len(label)-1] == '-' ||
			strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			return false
		}
	}
	return true
}

// Short returns a name's first label.
func Short(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}

// AnswersTo reports whether a normalised name is one of AllNames.
func (i *Instance) AnswersTo(name string) bool {
	if slices.Contains(i.Names, name) {
		return true
	}
	short, domain, qualified := strings.Cut(name, ".")
	return (!qualified || slices.Contains(i.Domains, domain)) &&
		slices.ContainsFunc(i.Names, func(own string) bool { return Short(own) == short })
}

// AllNames returns the cloud's names for the instance, and then its aliases.
func (i *Instance) AllNames() []string {
	all := slices.Clone(i.Names)
	for _, name := range i.Names {
		short := Short(name)
		all = append(all, short)
		for _, domain := range i.Domains {
			all = append(all, short+"."+domain)
		}
	}
	return Names(all...)
}
