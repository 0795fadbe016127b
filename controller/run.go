package controller

import "fmt"

// run goes on to the end of the round from a link that compute cannot run.
func (d *Decision) run(l *link, state *State, resource Resource) (err error) {
	for ; l.op != opEnd; l = compute(l) {
		in, ok := l.source, true

		switch l.op {
		case opFire:
			err = d.fire(in, resource)
		case opIfBegun:
			if state.histories[in.b].begun {
				l = l.greater

				continue
			}
		case opRecord:
			err = d.record(in.b, d.frame[in.a])
		case opPublish:
			d.publish()
		case opEnter:
			err = d.record(in.b, d.frame[in.a])
			d.publish()
		case opInterpret:
			ok, err = d.interpret(d.ruleset.expressions[in.a], in.c)
		default:
			ok = d.call(in)
		}

		switch {
		case err != nil:
			return err
		case ok:
			l = l.next
		default:
			l = l.fail
		}
	}

	return nil
}

// call runs an instruction that computes through a function, and returns false if it fails.
func (d *Decision) call(in *instruction) bool {
	vocabulary := &d.ruleset.vocabulary
	result, ok := d.frame[in.a], true

	switch in.op {
	case opNumber:
		result, ok = in.function.ofNumbers(result, d.frame[in.b])
	case opText:
		result = in.function.ofTexts(d.words.text(vocabulary, result), d.words.text(vocabulary, d.frame[in.b]))
	case opWord:
		result = d.words.number(vocabulary, d.valueOf(d.ruleset.symbols[in.a]).text)
	case opMoveText:
		ok = len(d.words.text(vocabulary, result)) <= maxStringBytes
	}

	if ok {
		d.frame[in.c] = result
	}

	return ok
}

// interpret stores the expression's value in a slot, unless it is missing.
func (d *Decision) interpret(e *expression, into slot) (present bool, err error) {
	value, err := e.interpret(d)

	switch {
	case err != nil:
		return false, fmt.Errorf("%s: %w", e.owner, err)
	case value.kind == StringType:
		d.frame[into] = d.words.number(&d.ruleset.vocabulary, value.text)
	case value.kind != 0:
		d.frame[into] = value.number
	}

	return value.kind != 0, nil
}

func (d *Decision) fire(in *instruction, resource Resource) error {
	rule := &d.ruleset.rules[in.a]

	if rule.action != noAction {
		args := d.args[:len(rule.args)]

		for i, arg := range rule.args {
			into := &args[i]
			if into.kind, into.number, into.text = arg.kind, d.frame[int(in.b)+i], ""; arg.kind == StringType {
				*into = String(d.words.text(&d.ruleset.vocabulary, into.number))
			}
		}

		if err := resource.Do(rule.action, args); err != nil {
			return fmt.Errorf("rule %q: %w", rule.name, err)
		}

		if !d.split {
			d.split = true
			copySlots(d.read, d.frame, d.ruleset.kept[:len(d.ruleset.reads)])
		}

		for _, field := range rule.changes {
			d.refresh(field, resource)
		}
	}

	d.Fired = append(d.Fired, int(in.a))

	return nil
}
