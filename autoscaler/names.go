package autoscaler

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// rulesetName keeps of name what a document's name may hold.
func rulesetName(name string) string {
	const longest = 190

	name = regexp.MustCompile(`[^A-Za-z0-9_.-]+`).ReplaceAllString(name, "-")

	return cmp.Or(strings.Trim(name[:min(len(name), longest)], "-_."), "autoscaler")
}

// rulesetNames returns a distinct ruleset name for each autoscaler. Those that share
// a name are told apart by namespace, or else by file, folder or number.
func rulesetNames(autoscalers []*Autoscaler) []string {
	groups, names := make(map[string][]int), make([]string, len(autoscalers))

	for i, a := range autoscalers {
		names[i] = rulesetName(a.Name)
		groups[names[i]] = append(groups[names[i]], i)
	}

	for name, group := range groups {
		for _, longer := range []func(*Autoscaler) string{
			func(*Autoscaler) string { return name },
			func(a *Autoscaler) string { return a.Namespace + "." + name },
			func(a *Autoscaler) string {
				return name + "." + strings.TrimSuffix(filepath.Base(a.File), filepath.Ext(a.File))
			},
			func(a *Autoscaler) string { return name + "." + filepath.Base(filepath.Dir(a.File)) },
		} {
			tried := make([]string, len(group))
			for j, i := range group {
				tried[j] = rulesetName(longer(autoscalers[i]))
			}

			if len(slices.Compact(slices.Sorted(slices.Values(tried)))) == len(group) {
				for j, i := range group {
					names[i] = tried[j]
				}

				break
			}
		}
	}

	return numberRepeats(names, "-")
}

// numberRepeats makes names distinct, in place: the second of one name gets the separator and 2.
func numberRepeats(names []string, separator string) []string {
	taken := make(map[string]bool, len(names))

	for i, name := range names {
		for n := 2; taken[names[i]]; n++ {
			names[i] = fmt.Sprint(name, separator, n)
		}

		taken[names[i]] = true
	}

	return names
}
