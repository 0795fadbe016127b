package forward

import (
	"regexp/syntax"
	"slices"
)

// compile is for a pattern that relabelling has accepted already.
func compile(pattern string) *syntax.Prog {
	parsed, _ := syntax.Parse("(?s:"+pattern+")", syntax.Perl)
	program, _ := syntax.Compile(parsed.Simplify())

	return program
}

// A machine runs a regex over a text of which parts are unknown, which package regexp cannot do.
// It takes assertions such as \b to hold, so it errs only towards a match.
type machine struct {
	program *syntax.Prog

	// states are the instructions that the text so far can lead to.
	states []uint32
}

func newMachine(program *syntax.Prog) *machine {
	m := &machine{program: program}
	m.enter(uint32(program.Start))

	return m
}

// enter adds a state, and those that follow from it without a character.
func (m *machine) enter(state uint32) {
	if slices.Contains(m.states, state) {
		return
	}

	m.states = append(m.states, state)

	switch step := m.program.Inst[state]; step.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		m.enter(step.Out)
		m.enter(step.Arg)
	case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
		m.enter(step.Out)
	}
}

func (m *machine) read(text string) {
	for _, char := range text {
		before := m.states
		m.states = nil

		for _, state := range before {
			if step := &m.program.Inst[state]; len(step.Rune) > 0 && step.MatchRune(char) {
				m.enter(step.Out)
			}
		}
	}
}

// readAnyBut reads any text, also an empty one, in which the pattern does not spell out the separator.
func (m *machine) readAnyBut(separator string) {
	for next := 0; next < len(m.states); next++ {
		if step := m.program.Inst[m.states[next]]; len(step.Rune) > 0 && string(step.Rune) != separator {
			m.enter(step.Out)
		}
	}
}

func (m *machine) matches() bool {
	return slices.ContainsFunc(m.states, func(state uint32) bool { return m.program.Inst[state].Op == syntax.InstMatch })
}
