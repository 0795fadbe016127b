package queries

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A remote is a file or a folder that Kustomize, Flux or Argo CD fetches.
type remote struct {
	// url is of a file, or of the repository that holds folder. A Flux Kustomization has the kind and name of a source in its place.
	url, source, folder string
	place               place

	// mayBeOwn is set if the URL may be that of the repository which was given.
	mayBeOwn bool

	// host and repository are the parts of the URL.
	host, repository string
}

// A fluxSource is a GitRepository, an OCIRepository or a HelmRepository.
type fluxSource struct {
	url, file string
}

var (
	// remoteURL matches a URL in the forms that Kustomize takes. Its parts are the host, in three forms, and the path.
	remoteURL = regexp.MustCompile(`^(?:git::)?(?:\w+://(?:[^/@]+@)?([^/]+)/|\w+@([^:/]+)[:/]|(github\.com)/)([^?]*)`)

	gitSuffix    = regexp.MustCompile(`\.git(?:/|$)`)
	manifestFile = regexp.MustCompile(`\.(?:ya?ml|json)$`)
)

// noteRemotes notes what an object has fetched, and the sources that Flux's objects name.
func (f *finder) noteRemotes(n *node, in scope) {
	refs := &f.references

	switch kind := n.str("kind"); {
	case strings.HasSuffix(kind, "Repository") && n.str("spec", "url") != "":
		name := kind + " " + n.str("metadata", "name")
		refs.sources[name] = append(refs.sources[name], fluxSource{n.str("spec", "url"), f.file})

	case kind == "Kustomization" && n.get("spec", "sourceRef") != nil:
		source := n.str("spec", "sourceRef", "kind") + " " + n.str("spec", "sourceRef", "name")
		refs.remotes = append(refs.remotes, remote{source: source, folder: n.str("spec", "path"), place: f.at(n, in), mayBeOwn: true})

	// Argo CD's source, unless it is a chart's.
	case n.str("repoURL") != "" && n.get("path") != nil && n.get("helm") == nil && known().chart(path.Base(n.str("path"))).Name == "":
		refs.remotes = append(refs.remotes, remote{url: n.str("repoURL"), folder: n.str("path"), place: f.at(n, in), mayBeOwn: true})

	case kind == "Kustomization" || kind == "Component" || strings.HasPrefix(path.Base(f.file), "kustomization."):
		for _, base := range slices.Concat(n.list("resources"), n.list("bases"), n.list("components")) {
			refs.remotes = append(refs.remotes, remote{url: base.text, place: f.at(base, in)})
		}
	}
}

// missingRemotes returns those that look like monitoring and were not given, and adds the programs that remotes install.
func (s *Set) missingRemotes() (carriers []carrier) {
	refs := &s.references

	var foreign []remote

	// A repository was given whole if even its README was. A folder that it lacks is then nowhere.
	givenWhole := map[string]bool{}

	for _, r := range refs.remotes {
		if !refs.parse(&r) {
			continue
		}

		if root := refs.rootOf(r); root != "" {
			givenWhole[r.repository] = givenWhole[r.repository] || refs.hasPath(root+"/README")
		} else {
			foreign = append(foreign, r)
		}
	}

	for _, r := range slices.DeleteFunc(foreign, func(r remote) bool { return givenWhole[r.repository] }) {
		whole := path.Join(r.repository, r.folder)

		for name := range strings.SplitSeq(manifestFile.ReplaceAllString(whole, ""), "/") {
			s.addNamedPrograms(name, r.place)
		}

		if brought := cargoNamed(whole); brought != 0 && !refs.hasFolderOrFile(whole) {
			subject := r.host + "/" + whole
			what := fmt.Sprintf("%s, which is fetched at %s,", subject, r.place)

			carriers = append(carriers, carrier{gapRemoteSource, subject, what, brought, r.cure(whole)})
		}
	}

	return carriers
}

// parse fills in a remote's host and repository, and reports whether it has a URL at all.
func (refs *references) parse(r *remote) bool {
	for _, source := range nearest(refs.sources[r.source], r.place.file, func(s fluxSource) string { return s.file }) {
		r.url = source.url
	}

	// A path with a placeholder stands for all that is in the folder before it.
	if at := strings.IndexAny(r.folder, "{$"); at >= 0 {
		r.folder = path.Dir(r.folder[:at] + "x")
	}

	match := remoteURL.FindStringSubmatch(r.url)
	if match != nil {
		r.host, r.repository = match[1]+match[2]+match[3], path.Clean(gitSuffix.ReplaceAllString(match[4], "/"))
	}

	return match != nil
}

// rootOf returns the root of the repository that points to a remote, if the remote is a folder of it. A folder such as
// "manifests" is in many repositories, so for one that is named like monitoring the root must have that name too.
func (refs *references) rootOf(r remote) string {
	folder, name := path.Join("/", r.folder), path.Base(r.repository)
	root, found := strings.CutSuffix(refs.locate(folder, r.place.file), folder)

	if !r.mayBeOwn || !found || cargoNamed(name) != 0 && path.Dir(folder) == "/" && path.Base(root) != name {
		return ""
	}

	return root
}

// hasFolderOrFile reports whether the path of some input, or of a folder of inputs, ends so.
func (refs *references) hasFolderOrFile(end string) bool {
	for given := range refs.paths {
		if strings.HasSuffix(given, "/"+end) {
			return true
		}
	}

	return false
}

// cure returns the command that puts a copy at the path by which it is recognized.
func (r remote) cure(whole string) string {
	url, folder := shellWord(r.url), shellWord(r.repository)
	command := fmt.Sprintf("git clone %s %s", url, folder)

	switch parts := strings.Split(whole, "/"); {
	case strings.HasPrefix(r.url, "oci://"):
		command = fmt.Sprintf("flux pull artifact %s --output %s", url, folder)
	case manifestFile.MatchString(whole):
		command = fmt.Sprintf("curl --location --create-dirs --output %s %s", shellWord(whole), url)
	case !r.mayBeOwn: // Kustomize's URL goes on past the repository.
		repository := path.Join(parts[:min(len(parts), 2)]...)
		command = fmt.Sprintf("git clone %s %s", shellWord("https://"+r.host+"/"+repository), shellWord(repository))
	}

	return fmt.Sprintf("Run `%s` and add --rules %s", command, shellWord(whole))
}
