package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics"
)

// A Revision is a study of rulesets, with what it was made from.
type Revision struct {
	Study     *Study
	Documents *spec.Documents
	Options   Options
	// RulesetsChosen says that the user chose the options' rulesets, which are otherwise those of the files' autoscalers.
	RulesetsChosen bool
}

// documents is a revision as a baseline records it. The rulesets are those that ran, with any params set.
type documents struct {
	Rulesets     []ruleset                     `json:"rulesets"`
	Pipelines    []named[spec.PipelineSpec]    `json:"pipelines,omitempty"`
	Sets         []named[spec.PipelineSetSpec] `json:"sets,omitempty"`
	Environments []named[spec.EnvironmentSpec] `json:"environments,omitempty"`
	// Labels has a key for each label that the series carry.
	Labels map[string]string `json:"labels"`
}

type ruleset struct {
	Name string `json:"name"`

	controller.Definition
}

type named[S any] struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Spec   S                 `json:"spec"`
}

func (r Revision) hasPipelines() bool { return len(r.Documents.Pipelines)+len(r.Documents.Sets) > 0 }

// runsAllOverExamples reports whether the files hold no pipelines, and all their rulesets run over made-up ones.
// Which rulesets run is then the files' word, and not a flag's, although autoscalers come with options that name them.
func (r Revision) runsAllOverExamples() bool {
	isOwn := func(set spec.PipelineSet) bool { return r.Documents.FileOf(set.Header) != "" }

	if len(r.Documents.Pipelines) > 0 || slices.ContainsFunc(r.Documents.Sets, isOwn) {
		return false
	}

	return len(r.Documents.Sets) > 0 && len(r.Study.Trials) >= len(r.Documents.Rulesets)
}

// fleetName names the total of the rulesets. No ruleset's name has a space.
const fleetName = "the fleet"

// record returns the documents as a baseline holds them.
func (r Revision) record() (json.RawMessage, error) {
	docs, sets := documents{Labels: map[string]string{}}, r.Documents.Sets
	if !r.hasPipelines() {
		sets = []spec.PipelineSet{spec.DefaultSet()}
	}

	for _, trial := range r.Study.Trials {
		// Compiled params state their type, so that stating it in the document is no edit.
		doc := trial.Ruleset()
		doc.Spec.Params = trial.compiled.Params()
		docs.Rulesets = append(docs.Rulesets, ruleset{Name: trial.Name(), Definition: doc.Spec})
	}

	slices.SortFunc(docs.Rulesets, func(a, b ruleset) int { return cmp.Compare(a.Name, b.Name) })

	for _, p := range r.Documents.Pipelines {
		docs.Pipelines = append(docs.Pipelines, named[spec.PipelineSpec]{p.Metadata.Name, p.Metadata.Labels, p.Spec})
	}

	for _, set := range sets {
		docs.Sets = append(docs.Sets, named[spec.PipelineSetSpec]{set.Metadata.Name, set.Metadata.Labels, set.Spec})
	}

	for _, e := range r.Documents.Environments {
		docs.Environments = append(docs.Environments, named[spec.EnvironmentSpec]{e.Metadata.Name, e.Metadata.Labels, e.Spec})
	}

	for _, label := range r.Study.Labels.Names() {
		docs.Labels[label] = ""
	}

	return json.Marshal(docs)
}

// A gauge takes the figures of one kind of study.
type gauge[R any] struct {
	// run gives the result of another revision.
	run func(context.Context, *Study) (*R, error)
	// rulesets gives the figures of each ruleset in a result, and fleet adds them up.
	rulesets func(*R) []gate.Subject
	fleet    func(*R, extent) gate.Subject
}

// gated describes a study of rulesets to a gate. All that its documents say is under review, and only flags are conditions.
func gated[R any](r Revision, g gauge[R]) (*gate.Study, error) {
	subjects := func(result *R, documents json.RawMessage) ([]gate.Subject, error) {
		size, err := extentOf(documents, r.Options)
		all := g.rulesets(result)

		if err == nil && (len(r.Options.Rulesets) == 0 || r.runsAllOverExamples()) && size.isDividedAmong(all) {
			all = append(all, g.fleet(result, size))
		}

		// The documents give the period of a total, and of a baseline that does not record one.
		for i := range all {
			all[i].Rate.Seconds = cmp.Or(all[i].Rate.Seconds, float64(size.runs.Period()))
		}

		return all, err
	}

	text, err := r.record()

	settings := map[string]string{"--ruleset": ""}
	if r.RulesetsChosen {
		settings["--ruleset"] = strings.Join(slices.Sorted(slices.Values(r.Options.Rulesets)), ",")
	}

	return &gate.Study{
		Noun: "ruleset", Documents: text, Place: placeOf, Settings: settings,
		Adopt: func(earlier map[string]string, _ []byte) error {
			if r.runsAllOverExamples() {
				settings["--ruleset"] = earlier["--ruleset"]
			}

			return nil
		},
		Subjects: func(text []byte, documents json.RawMessage) ([]gate.Subject, error) {
			result, err := gate.Decode[R](text)
			if err != nil {
				return nil, err
			}

			return subjects(result, documents)
		},
		Rerun: func(ctx context.Context, documents json.RawMessage) ([]gate.Subject, error) {
			study, err := r.studyOf(documents)
			if err != nil {
				return nil, err
			}

			result, err := g.run(ctx, study)
			if err != nil {
				return nil, err
			}

			return subjects(result, documents)
		},
	}, err
}

// studyOf reads recorded documents as a user's are read, since a mix of two valid revisions need not be valid.
func (r Revision) studyOf(text json.RawMessage) (*Study, error) {
	var (
		docs   documents
		stream bytes.Buffer
	)

	err := json.Unmarshal(text, &docs)
	if len(docs.Pipelines)+len(docs.Sets) == 0 {
		return nil, errors.New("no pipelines are left") // a study would run the default set in their place
	}

	encoder, options := json.NewEncoder(&stream), r.Options

	runsAll := len(options.Rulesets) == 0 && !r.hasPipelines() || len(options.Rulesets) > 0 && r.runsAllOverExamples()
	if runsAll {
		options.Rulesets = nil
	}

	header := func(kind spec.Kind, name string, labels map[string]string) spec.Header {
		stream.WriteString("---\n")

		return spec.Header{APIVersion: spec.APIVersion, Kind: kind, Metadata: spec.Metadata{Name: name, Labels: labels}}
	}

	for _, doc := range docs.Rulesets {
		err = errors.Join(err, encoder.Encode(spec.Ruleset{Header: header(spec.KindRuleset, doc.Name, nil), Spec: doc.Definition}))

		if runsAll {
			options.Rulesets = append(options.Rulesets, doc.Name)
		}
	}

	for _, doc := range docs.Pipelines {
		err = errors.Join(err, encoder.Encode(spec.Pipeline{Header: header(spec.KindPipeline, doc.Name, doc.Labels), Spec: doc.Spec}))
	}

	for _, doc := range docs.Sets {
		err = errors.Join(err, encoder.Encode(spec.PipelineSet{Header: header(spec.KindPipelineSet, doc.Name, doc.Labels), Spec: doc.Spec}))
	}

	for _, doc := range docs.Environments {
		err = errors.Join(err, encoder.Encode(spec.Environment{Header: header(spec.KindEnvironment, doc.Name, doc.Labels), Spec: doc.Spec}))
	}

	labels, labelsErr := metrics.ParseSelection(words.LabelFlag(slices.Sorted(maps.Keys(docs.Labels))))
	loaded, loadErr := spec.Load(&stream, "-")

	if err := errors.Join(err, labelsErr, loadErr); err != nil {
		return nil, err
	}

	options.Labels, options.Set = &labels, nil

	return NewStudy(loaded, options)
}

func placeOf(path []string) gate.Place {
	items := map[string]string{"rules": "rule", "params": "param", "memory": "memory cell", "values": "value", "windows": "window"}

	switch {
	case len(path) < 2:
		return gate.Place{Kind: "setting", Name: gate.Dotted(path)}
	case path[0] == "labels":
		return gate.Place{Kind: "label", Name: path[1]}
	case len(path) == 2:
		return gate.Place{Kind: strings.TrimSuffix(path[0], "s"), Name: path[1]}
	case path[0] == "rulesets" && len(path) == 4 && items[path[2]] != "":
		return gate.Place{Kind: items[path[2]], Name: path[3], Whole: true}
	}

	place := gate.Place{Kind: "setting", Name: strings.Replace(gate.Dotted(path[2:]), "spec.template.", "", 1) + " of " + path[1]}
	if strings.HasSuffix(gate.Dotted(path), "simulation.latency") {
		place.Note = "Where simulation.latency is not set, it follows the load: it is wait if the load varies, and otherwise nominal."
	}

	return place
}
