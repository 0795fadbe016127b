package queries

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A slothPlugin is a plug-in that the catalog lacks, with the objective that uses it.
type slothPlugin struct {
	id, objective string
	place         place
}

var (
	// pluginSetting matches the keys and environment variables that have Grafana install plug-ins.
	pluginSetting = regexp.MustCompile(`^(?:plugins$|preinstall(?:_sync)?$|GF_INSTALL_PLUGINS\b|GF_PLUGINS_PREINSTALL)`)

	// grafanaApp matches the ID of an app. Other plug-ins are panels and datasources, which run the dashboards' queries.
	grafanaApp = regexp.MustCompile(`(?:^|[\s,;=])([a-z0-9-]+-app)(?:$|[\s,@])`)
)

// notePlugins looks up the plug-ins of Sloth and the apps of Grafana. One that is not known may read anything.
func (f *finder) notePlugins(n *node, key string, in scope) {
	if key == "slos" {
		for _, id := range slices.Concat(n.all("sli.plugin.id"), n.all("plugins.chain.id")) {
			f.found++

			if at := f.at(id, in); !f.addNamedPrograms(id.text, at) {
				f.references.slothPlugins = append(f.references.slothPlugins, slothPlugin{id.text, n.str("name"), at})
			}
		}
	}

	for _, setting := range pluginSettings(n, key) {
		for _, match := range grafanaApp.FindAllStringSubmatch(strings.ReplaceAll(setting.str(), ",", " , "), -1) {
			if at := f.at(setting, in); !f.addNamedPrograms(match[1], at) {
				f.references.carriers = append(f.references.carriers, carrier{
					gapPlugin, match[1], fmt.Sprintf("The Grafana app %s, at %s,", match[1], at), ofOtherQueries,
					"Name what it reads with --keep and waive this",
				})
			}
		}
	}
}

// pluginSettings returns the values in an object that may name Grafana's plug-ins.
func pluginSettings(n *node, key string) (settings []*node) {
	switch key {
	case "plugins":
		settings = append(settings, n.get("name"))
	case "apps":
		settings = append(settings, n.get("type"))
	case "env":
		if pluginSetting.MatchString(n.str("name")) {
			settings = append(settings, n.get("value"))
		}
	}

	for _, field := range n.fields {
		if pluginSetting.MatchString(field.key) {
			settings = append(append(settings, field.value), field.value.items...)
		}
	}

	for _, variable := range n.list("environment") {
		if pluginSetting.MatchString(variable.text) {
			settings = append(settings, variable)
		}
	}

	return settings
}

// unknownSlothPlugins leaves out those whose rules were given, which Sloth labels with the objective's name.
func (s *Set) unknownSlothPlugins() (carriers []carrier) {
	for _, p := range s.references.slothPlugins {
		if !slices.ContainsFunc(s.Rules, func(rule Rule) bool { return p.objective != "" && rule.Labels.Get("sloth_slo") == p.objective }) {
			carriers = append(carriers, carrier{
				gapPlugin, p.id, fmt.Sprintf("Sloth's plug-in %s, at %s,", p.id, p.place), ofRules,
				fmt.Sprintf("Add --rules <(sloth generate -i %s -p PLUGINS)", p.place.file),
			})
		}
	}

	return carriers
}

// noteEncrypted notes the rules and dashboards that SOPS or Sealed Secrets encrypted. Both leave the keys readable.
func (f *finder) noteEncrypted(n *node, key string, in scope) {
	sealed := key == "encryptedData"

	for _, field := range n.fields {
		if !sealed && !strings.HasPrefix(field.value.text, "ENC[AES256_GCM,") {
			continue
		}

		var hidden cargo

		switch {
		case field.key == "expr" && in.dashboard != nil, field.key == "json" && strings.HasPrefix(in.resource, "GrafanaDashboard"):
			hidden = ofDashboards
		case field.key == "expr":
			hidden = ofRules
		case field.key == "data" && key == "": // SOPS puts a whole file here if it does not know the format.
			hidden = cargoNamed(path.Base(f.file))
		case slices.Contains([]string{".json", ".yaml", ".yml", ".rules"}, path.Ext(field.key)):
			hidden = cmp.Or(cargoOfSecret(field.key), cargoOfSecret(in.resource+"/"+field.key))
		}

		c := carrier{gapEncrypted, f.file, "The encrypted value at " + f.at(field.value, in).String(), hidden,
			fmt.Sprintf("Add --rules <(sops --decrypt %s) --exclude %[1]s", shellWord(f.file))}
		if sealed {
			c.cure = "Give the Secret with --rules, and add --exclude " + shellWord(f.file)
		}

		if hidden != 0 {
			f.references.carriers = append(f.references.carriers, c)
		}
	}
}

// cargoOfSecret is stricter than [cargoNamed], since most of the Secrets that are named for monitoring hold credentials.
func cargoOfSecret(name string) cargo {
	if c := cargoNamed(name); c != ofRules|ofDashboards {
		return c
	}

	return 0
}
